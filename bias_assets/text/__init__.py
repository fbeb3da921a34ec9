"""Probes, identity terms and swaps, for every audit of text."""
