"""Experiments on the user's data: which method, and how well it recognises."""
