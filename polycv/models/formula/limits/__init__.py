"""Confidence limits from the profile of the least squares."""
