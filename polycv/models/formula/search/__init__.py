"""The search for the parameters with the least squared error."""
