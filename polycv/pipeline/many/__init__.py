"""The route from many curves and one formula to their fits."""
