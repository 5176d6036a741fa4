"""Cross-validation: score the candidates on the folds, choose one, and fit it."""
