"""Recordings and their embeddings, for every audit of speech."""
