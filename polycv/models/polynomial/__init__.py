"""Polynomials in one x: their basis, their exact coefficients and their roots."""
