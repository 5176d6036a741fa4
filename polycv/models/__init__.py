"""Fitted models. Each kind has a folder, and what they share is here."""
