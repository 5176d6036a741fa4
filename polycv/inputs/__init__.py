"""Arrays, dates and options as callers hold them, checked and turned into core records."""
