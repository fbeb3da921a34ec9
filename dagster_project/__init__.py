"""The Dagster side: definitions, the planner and the runner."""
