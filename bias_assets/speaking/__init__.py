"""The audit of a speaking scorer."""
