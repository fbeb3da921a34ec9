"""Freeing what no audit shows any longer. History, runs and sign-offs are never touched."""

from collections.abc import Iterable
from pathlib import Path

from bias_assets.store.layout import Store
from bias_assets.store.receipts import Receipt
from bias_assets.store.runs import latest_run, recorded_audits


def superseded_files(store: Store, current: Iterable[Receipt], *, cache: bool) -> list[Path]:
    """`current` are the receipts that today's inputs need. Hold the store's lock."""
    runs = [run for audit in recorded_audits(store) if (run := latest_run(store, audit))]
    needed = set()
    for receipt in [*current, *(receipt for run in runs for receipt in run.receipts.values())]:
        needed |= {
            store.receipt(receipt.recipe.hash),
            store.artifact(receipt.content),
            store.artifact(receipt.excluded or ""),
        }
    files = [*store.path.glob("receipts/*"), *store.path.glob("artifacts/*")]
    if cache:
        files += store.cache_files()
    return [file for file in files if file not in needed]
