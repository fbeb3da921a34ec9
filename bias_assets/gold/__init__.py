"""Gold standards, and how well a system agrees with them."""
