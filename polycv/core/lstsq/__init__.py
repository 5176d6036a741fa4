"""Least squares on any terms: rows are reduced to triangular factors, which a solver solves."""
