"""Figures of results. Importing these modules needs Matplotlib."""
