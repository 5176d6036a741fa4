"""Looks at a fit and its data for what the reader should know. Each takes many curves."""
