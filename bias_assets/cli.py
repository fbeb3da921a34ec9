"""The bias-assets command. Each command imports what it needs, so that the light ones start at once."""

import atexit
import gc
import io
import json
import sys
import traceback
from dataclasses import asdict
from datetime import datetime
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
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Where to write it; in the store by default.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]


@app.command()
def demo(folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("demo")) -> None:
    """Write the example project, run it and print its findings."""
    from bias_assets.scaffold import write_demo

    config = write_demo(folder)
    run(config=config)
    print(f"\n{folder / 'README.md'} explains these findings. To explore them: bias-assets ui -c {config}")
    print("The report: ", end="")
    report(config=config)


@app.command()
def init(
    kind: Annotated[
        str, typer.Argument(help="The kind of audit: speaking, gold, verification, classifier or language_model.")
    ],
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
def gate(
    audits: Audits = None,
    config: Config = DEFAULT_CONFIG,
    markdown: Annotated[Path | None, typer.Option(help="Also write a summary here.")] = None,
    junit: Annotated[Path | None, typer.Option(help="Also write JUnit XML here.")] = None,
) -> None:
    """Run, then exit 0 (pass), 1 (fail) or 3 (inconclusive)."""
    from bias_assets.report import ci
    from bias_assets.report.summary import print_summary
    from bias_assets.store.atomic import write_atomically
    from dagster_project.runner import up_to_date

    for file in (markdown, junit):  # an error must not leave an earlier pass behind
        if file and file.is_file():
            file.write_bytes(b"")
    with up_to_date(config, audits) as workspace:
        results = []
        for audit in workspace.project.select(audits):
            print_summary(workspace.store, audit.name)
            results.append(
                ci.Gated(
                    workspace.published(audit.name, "verdict")[0], workspace.published(audit.name, "gated_findings")
                )
            )
    if markdown:
        markdown.parent.mkdir(parents=True, exist_ok=True)
        markdown.write_text(ci.markdown(results), "utf-8")  # in place, since CI may give a file of its own
    if junit:
        write_atomically(junit, ci.junit(results))
    verdicts = {result.summary["verdict"] for result in results}
    raise typer.Exit(1 if "fail" in verdicts else 3 if "inconclusive" in verdicts else 0)


@app.command()
def accept(
    audit: str,
    by: Annotated[str, typer.Option(help="Who signs.")],
    reason: Annotated[str, typer.Option(help="Why this version, and any waiver, is acceptable.")],
    waive: Annotated[
        list[str] | None,
        typer.Option(help='Waive the findings that have all these words: "concept_effect, gender", or "inconclusive".'),
    ] = None,
    until: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="The waivers' last day.")] = None,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Sign off the audit's current version as the baseline that later ones are compared with."""
    from bias_assets.accept import accept as sign
    from bias_assets.project import load_project
    from bias_assets.report.summary import print_summary
    from dagster_project.runner import up_to_date

    signed = sign(load_project(config), audit, by=by, reason=reason, waive=waive or (), until=until and until.date())
    with up_to_date(config, [audit]) as workspace:
        print_summary(workspace.store, audit)
    print(f"\nRun {signed.run} is the baseline, with {len(signed.waivers)} findings waived.")


@app.command()
def report(audits: Audits = None, config: Config = DEFAULT_CONFIG, output: Output = None) -> None:
    """Run, then write the HTML report and print its path."""
    from bias_assets.report.page import render_report
    from bias_assets.store.atomic import write_atomically
    from dagster_project.runner import up_to_date

    with up_to_date(config, audits) as workspace:
        page = render_report({audit.name: workspace.states[audit.name] for audit in workspace.project.select(audits)})
    write_atomically(file := output or workspace.store.report, page.encode())
    print(file)


@app.command()
def sample(
    audit: str,
    size: Annotated[int, typer.Option(min=1, help="Items from each side of a concept, and from each group.")] = 10,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    config: Config = DEFAULT_CONFIG,
    output: Output = None,
) -> None:
    """Write a seeded sample of items for experts to spot-check, as CSV, and print its path."""
    import pandas as pd

    from bias_assets.report.spot_check import NEEDED, sample_items
    from bias_assets.store.atomic import write_atomically
    from dagster_project.runner import up_to_date

    with up_to_date(config, [audit]) as workspace:
        audit = workspace.project.select([audit])[0].name
        state = workspace.states[audit]
        tables = {name: pd.read_parquet(state.artifact(name)) for name in NEEDED if name in state.assets}
    rows = sample_items(tables, size=size, seed=seed)
    file = output or workspace.store.exports / audit / "spot_check.csv"
    write_atomically(file, rows.to_csv(index=False).encode("utf-8-sig"))  # the mark tells Excel that it is UTF-8
    print(file)


@app.command()
def clean(
    config: Config = DEFAULT_CONFIG,
    cache: Annotated[bool, typer.Option("--cache", help="Also empty the cache of model outputs per item.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be freed.")] = False,
) -> None:
    """Free superseded artifacts. History and sign-offs stay."""
    from bias_assets.project import load_project
    from bias_assets.workspace import Workspace

    count, size = Workspace(load_project(config)).clean(cache=cache, dry_run=dry_run)
    print(f"{'Would free' if dry_run else 'Freed'} {count} files, {size / 1e6:,.1f} MB.")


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
    from dagster_project.server import serve

    raise typer.Exit(serve(config, port))


def main() -> None:
    # Searching torch's and Dagster's objects for garbage costs a run seconds, most of all at its end.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Chinese group name must not crash an ASCII terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception:  # Python's own status, 1, would read as a verdict
        traceback.print_exc()
        sys.exit(4)
