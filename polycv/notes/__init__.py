"""What the reader of a result should know, each with its remedy."""
