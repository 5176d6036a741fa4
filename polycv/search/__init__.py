"""Minimising any function. Pure, like the core."""
