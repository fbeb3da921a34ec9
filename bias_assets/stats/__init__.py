"""Resampling, intervals and multiple testing."""
