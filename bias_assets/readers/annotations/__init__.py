"""Annotations as their tools export them. `layers.read_layer` recognises the format."""
