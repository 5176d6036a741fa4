"""Tables, plots and source code, made from core records."""
