"""Locally weighted regression: Gaussian LWLR, LOWESS and LOESS."""
