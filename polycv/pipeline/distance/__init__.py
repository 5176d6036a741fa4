"""Fitting and choosing where x has errors too."""
