"""The audit of speaker verification."""
