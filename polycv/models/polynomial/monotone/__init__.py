"""Polynomials that only rise, or only fall, over the whole fitted range."""
