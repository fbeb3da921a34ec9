"""Parquet artifacts, their receipts, the record of runs and the DuckDB catalog."""
