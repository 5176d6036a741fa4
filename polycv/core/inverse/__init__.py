"""Reading a curve backwards, from y to x."""
