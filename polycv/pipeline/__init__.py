"""From data that has been read to a result: scales, weights, the choice and the model."""
