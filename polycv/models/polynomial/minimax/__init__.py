"""Polynomials with the least largest error, for a table or a function."""
