"""The thin shell: read the input, find the solver, call the core."""
