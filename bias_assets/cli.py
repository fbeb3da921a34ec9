"""The bias-assets command. Each command imports what it needs, so that the light ones start at once."""

import io
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from bias_assets.errors import InputError

app = typer.Typer(
    help="Audit speech and text models for bias.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

DEFAULT_CONFIG = Path("audits.toml")
Config = Annotated[Path, typer.Option("--config", "-c", help="The settings file.")]
Audits = Annotated[list[str] | None, typer.Argument(help="Audits by name; all of them by default.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]


@app.command()
def demo(folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("demo")) -> None:
    """Write the example project, run it and print its findings."""
    from bias_assets.scaffold import write_demo

    config = write_demo(folder)
    run(config=config)
    print(f"\n{folder / 'README.md'} explains these findings. To explore them: bias-assets ui -c {config}")


@app.command()
def init(
    kind: Annotated[str, typer.Argument(help="The kind of audit: speaking, gold or verification.")],
    folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path(),
) -> None:
    """Write a commented audits.toml."""
    from bias_assets.scaffold import write_template

    print(f"Wrote {write_template(kind, folder)}. Point it at your files, then: bias-assets run")


@app.command()
def run(audits: Audits = None, config: Config = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Recompute what is stale, and nothing else. Exits 0 whatever the verdicts."""
    from bias_assets.project import load_project

    project = load_project(config)

    from bias_assets.report.summary import print_summary
    from bias_assets.store.layout import Store
    from dagster_project import runner

    outcome = runner.run(project, audits)
    if as_json:
        print(json.dumps(asdict(outcome)))
        return
    store = Store(project.root)
    for audit in project.select(audits):
        print_summary(store, audit.name)
    print(f"\n{len(outcome.computed)} assets computed, {len(outcome.reused)} reused. Catalog: {store.catalog}")


@app.command()
def status(audits: Audits = None, config: Config = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Say what is stale and why. Computes nothing."""
    from bias_assets.project import load_project
    from bias_assets.workspace import Workspace

    workspace = Workspace(load_project(config))
    stale = {audit.name: workspace.stale(audit.name) for audit in workspace.project.select(audits)}
    if as_json:
        print(json.dumps({f"{audit}/{name}": why for audit in stale for name, why in stale[audit].items()}))
        return
    for audit, reasons in stale.items():
        print(f"{audit}: {len(reasons)} stale" if reasons else f"{audit}: up to date")
        for name, why in reasons.items():
            print(f"  {audit}/{name}: {why}")


@app.command()
def query(
    sql: Annotated[str, typer.Argument(help="For example: select * from findings")],
    config: Config = DEFAULT_CONFIG,
    style: Annotated[Literal["table", "csv", "json"], typer.Option("--format")] = "table",
) -> None:
    """Query the catalog, read-only."""
    from bias_assets.report.rows import PRINTERS
    from bias_assets.store import query as catalog
    from bias_assets.store.layout import Store

    if not config.is_file():
        raise InputError(f"{config} does not exist. Name the project's settings file with -c.")
    PRINTERS[style](catalog.query(Store(config.parent), sql))


@app.command()
def ui(
    config: Config = DEFAULT_CONFIG,
    port: Annotated[int, typer.Option("--port", "-p", min=1, max=65535)] = 3000,
) -> None:
    """Start Dagster's web UI and daemon on this project, on 127.0.0.1."""
    from bias_assets.project import load_project
    from bias_assets.store.layout import Store
    from dagster_project.runner import open_instance

    project = load_project(config)
    store = Store(project.root)
    with store.writing():
        open_instance(store).dispose()
    os.environ.update(DAGSTER_HOME=str(store.dagster_home), BIAS_ASSETS_CONFIG=str(project.file))
    os.chdir(store.dagster_home)  # Dagster imports from the working folder; keep the user's files out of that
    location = ["--module-name", "dagster_project.definitions"]
    address = ["--host", "127.0.0.1", "--port", str(port)]
    os.execv(sys.executable, [sys.executable, "-m", "dagster", "dev", *location, *address])


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Chinese group name must not crash an ASCII terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
