"""Polynomials in several x."""
