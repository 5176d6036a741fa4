"""Fitting a formula that need not be linear in its parameters. Pure, like the core."""
