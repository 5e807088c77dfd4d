"""The self-contained HTML report. It lays results out, and computes nothing."""
