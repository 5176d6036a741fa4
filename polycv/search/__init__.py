"""Minimising any function, and fitting any curve. Pure, like the core."""
