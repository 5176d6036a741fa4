"""The public records: what the core computed, in the terms of the caller."""
