"""A project joined to its store: what is up to date, and publishing it."""

from pkgutil import resolve_name

import pyarrow.parquet as pq

from bias_assets.project import Project
from bias_assets.steps import Step
from bias_assets.store import catalog
from bias_assets.store.atomic import write_atomically
from bias_assets.store.hashing import FileHashes
from bias_assets.store.layout import Store
from bias_assets.store.runs import latest_run, record_run
from bias_assets.store.staleness import why_stale
from bias_assets.store.state import AuditState

CATALOG = "catalog"  # the last asset of every audit, which publishes the others


class Workspace:
    """Make one per run: it remembers the input files as it first saw them."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.store = Store(project.root)
        self.hashes = FileHashes(project.root, self.store.file_hashes)
        self.failures: dict[str, str] = {}  # by audit, its first bad input; nothing more is computed for it
        self.states = {
            name: AuditState(project.root, self.store, self.hashes, audit.assets)
            for name, audit in project.audits.items()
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
        state = self.states[audit]
        record_run(self.store, audit, self.project.audits[audit].settings, state.assets, state.refresh())
        for name, asset in state.assets.items():
            if isinstance(asset, Step) and asset.export:
                files = resolve_name(asset.export)(pq.read_table(state.artifact(name)).to_pandas())
                for file, content in files.items():
                    write_atomically(self.store.exports / audit / name / file, content)
        catalog.rebuild(self.store, self.project.audits)
