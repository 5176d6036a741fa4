"""A penalised cubic spline, whose smoothness the data picks."""
