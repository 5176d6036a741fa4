"""Finding the curve: each candidate is fitted once, and one criterion judges them without folds."""
