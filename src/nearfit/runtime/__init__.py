"""Compiling kernels, and running blocks of work on threads or a cluster."""
