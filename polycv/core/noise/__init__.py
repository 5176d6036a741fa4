"""Noise that is not even and normal: outliers, and a spread that varies."""
