"""Ways to split rows into folds, as callers describe them."""
