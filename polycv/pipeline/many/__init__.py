"""The route from many curves to their results."""
