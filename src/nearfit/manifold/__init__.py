"""Isomap and locally linear embedding."""
