"""Fitting radial basis function networks."""
