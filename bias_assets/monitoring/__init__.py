"""From findings to a verdict on the version: the accepted baseline, waivers and the rolling window."""
