"""A project joined to its store: what is up to date, and publishing it."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pyarrow.parquet as pq

from bias_assets.errors import InputError
from bias_assets.project import Project
from bias_assets.steps import Step
from bias_assets.store import catalog, outbox
from bias_assets.store.atomic import write_atomically
from bias_assets.store.clean import superseded_files
from bias_assets.store.layout import Store
from bias_assets.store.runs import latest_run, record_run, verdict_of
from bias_assets.store.staleness import why_stale
from bias_assets.store.state import AuditState

CATALOG = "catalog"  # the last asset of every audit, which publishes the others


class Workspace:
    """Make one per run: it remembers the input files as it first saw them."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.store = Store(project.root)
        self.failures: dict[str, str] = {}  # by audit, its first bad input; nothing more is computed for it
        self.states = {
            name: AuditState(project.root, self.store, audit.assets) for name, audit in project.audits.items()
        }

    def is_published(self, audit: str) -> bool:
        run = latest_run(self.store, audit)
        return (
            run is not None
            and run.shows(self.project.audits[audit].settings, self.states[audit].refresh())
            and catalog.is_current(self.store, self.project.audits)
        )

    def stale(self, audit: str) -> dict[str, str]:
        """Each asset that is out of date, with the reason."""
        state, run = self.states[audit], latest_run(self.store, audit)
        published = run.receipts if run else {}
        receipts = state.refresh()
        reasons = {name: why_stale(state, name, published.get(name)) for name in state.assets if name not in receipts}
        if not self.is_published(audit):
            reasons[CATALOG] = "waits for the assets above" if reasons else "stored results are not published yet"
        return reasons

    def publish(self, audit: str) -> None:
        """Every asset of the audit must be up to date."""
        state, settings = self.states[audit], self.project.audits[audit].settings
        self.notify(audit)
        previous, verdict = latest_run(self.store, audit), verdict_of(self.store, state.refresh())
        if settings.webhook and previous and previous.verdict != verdict:
            outbox.post_change(self.store, audit, previous.number + 1, previous.verdict, verdict)
        record_run(self.store, audit, settings, state.assets, state.refresh())
        for name, asset in state.assets.items():
            if isinstance(asset, Step) and asset.export:
                files = resolve_name(asset.export)(pq.read_table(state.artifact(name)).to_pandas())
                _mirror(self.store.exports / audit / name, files)
        catalog.rebuild(self.store, self.project.audits)
        self.notify(audit)

    def notify(self, audit: str) -> None:
        """Send whatever the audit's webhook has not been told yet."""
        if (webhook := self.project.audits[audit].settings.webhook) and (run := latest_run(self.store, audit)):
            outbox.deliver(self.store, audit, webhook, up_to_run=run.number)

    def published(self, audit: str, name: str) -> list[dict[str, Any]]:
        """The rows of one of the audit's tables, refusing results that are out of date."""
        if not self.is_published(audit):
            raise InputError(f"{audit} is out of date. Run it, and look at the result: bias-assets run {audit}")
        return pq.ParquetFile(self.states[audit].artifact(name)).read().to_pylist()

    def clean(self, *, cache: bool = False, dry_run: bool = False) -> tuple[int, int]:
        """The number of files freed, and their bytes."""
        with self.store.writing():
            current = [receipt for state in self.states.values() for receipt in state.refresh().values()]
            files = superseded_files(self.store, current, cache=cache)
            size = sum(file.stat().st_size for file in files)
            for file in () if dry_run else files:
                file.unlink()
        return len(files), size


def _mirror(folder: Path, files: Mapping[str, bytes]) -> None:
    """Make the folder hold just these files."""
    for name, content in files.items():
        if Path(name).name != name:
            raise InputError(f"{name!r} cannot be the name of a file in {folder}.")
        if not (folder / name).is_file() or (folder / name).read_bytes() != content:
            write_atomically(folder / name, content)
    for file in folder.iterdir():
        if file.name not in files and file.is_file():
            file.unlink()
