"""Ready-made formulas, and how each finds its own start."""
