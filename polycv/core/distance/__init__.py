"""Errors in both x and y: the weighted distance from points to a curve, and its minimum."""
