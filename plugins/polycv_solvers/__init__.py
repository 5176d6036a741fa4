"""polycv's own solvers, one to a module, found through the `polycv.solvers` entry points."""
