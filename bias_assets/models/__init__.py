"""Running models over items, with a per-item cache."""
