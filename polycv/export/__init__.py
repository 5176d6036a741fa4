"""A model as source code in C, Python or Excel."""
