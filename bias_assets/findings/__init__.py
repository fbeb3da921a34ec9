"""The one result shape, and the one rule that turns a measurement into a verdict."""
