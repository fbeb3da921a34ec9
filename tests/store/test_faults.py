"""After any fault, readers see the last whole result, the records are intact, and the next run equals a clean one."""

import multiprocessing
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bias_assets import InputError
from bias_assets.models.hub import pin_model
from bias_assets.project import load_project
from bias_assets.store import compute
from bias_assets.workspace import Workspace
from dagster_project import materialize, runner
from tests.support import Folder, VendorProject, cli, free_port

KILLS = 50


def shown(project):
    """Enough tables that a mix of two results would show."""
    tables = ("findings_by_reference", "verdict", "essays.predictions", "essays.system_metrics")
    return [project.sql(f"FROM {table} ORDER BY ALL").to_csv() for table in tables]


def records(project):
    store = project.path / "store"
    files = [file for name in ("runs", "history", "sign_offs") for file in (store / name).rglob("[!.]*.*")]
    return {file.relative_to(store): file.read_bytes() for file in files}


@pytest.fixture(scope="module")
def signed(tmp_path_factory):
    """Signed off, and with new scores that have not been audited yet."""
    project = VendorProject(tmp_path_factory.mktemp("signed") / "project", essays=300)
    project.run()
    project.accept("essays")
    project.run()
    project.rescore(-0.5 * project.tamil)
    return project


@pytest.fixture(scope="module")
def clean(signed, tmp_path_factory):
    project = signed.copy_to(tmp_path_factory.mktemp("clean") / "project")
    project.compute()
    assert shown(project) != shown(signed)
    return shown(project)


@pytest.fixture
def project(signed, tmp_path):
    return signed.copy_to(tmp_path / "project")


def start(project):
    """A run in a process of its own, forked from one that has done the imports."""
    context = multiprocessing.get_context("forkserver")
    steps = load_project(project.config).audits["essays"].assets.values()
    modules = {getattr(step, "function", "pandas").partition(":")[0] for step in steps}
    context.set_forkserver_preload(
        [runner.__name__, materialize.__name__, compute.__name__, "bias_assets.report.charts", *modules]
    )
    process = context.Process(target=runner.run, args=(load_project(project.config),))
    process.start()
    return process


def test_kill_9_at_seeded_moments(signed, clean, project, tmp_path):
    """A run is killed, and so is the one that goes on from it, until one gets through. Then it starts over."""
    start(signed.copy_to(tmp_path / "imports")).join()
    began = time.monotonic()
    start(signed.copy_to(tmp_path / "timed")).join()
    duration, before, kept = time.monotonic() - began, shown(signed), records(signed)
    random, kills = np.random.default_rng(0), 0
    while kills < KILLS:
        process = start(project)
        process.join(random.uniform(0, duration) ** 2 / duration)
        process.kill()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        assert shown(project) in (before, clean)
        assert records(project).items() >= kept.items()
        kills += process.exitcode != 0
        if process.exitcode == 0 or kills % 10 == 0:
            project.run()
            assert shown(project) == clean
            assert project.sql("FROM runs").shape[0] == len(signed.sql("FROM runs")) + 1
            assert (project.stale("essays"), list((project.path / "store/scratch").iterdir())) == ({}, [])
            shutil.rmtree(project.path)
            signed.copy_to(project.path)
            if random.random() < 0.3:  # so that some kills fall while Dagster makes its databases
                shutil.rmtree(project.path / "store/dagster")


def test_two_runs_at_once(signed, clean, project):
    processes = [start(project), start(project)]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0]
    assert shown(project) == clean
    assert len(project.sql("FROM runs")) == len(signed.sql("FROM runs")) + 1


def test_a_full_disk(signed, clean, project, tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"], check=False).returncode:
        pytest.skip("this machine cannot mount a small private disk")
    script = """mkdir disk && mount -t tmpfs -o size=64m tmpfs disk && cp -a project disk/ || exit 1
        head -c 64m /dev/zero > disk/filler
        for free in 0 200K 1M; do
            truncate -s -$free disk/filler
            "$0" -m bias_assets run -c disk/project/audits.toml 2> $free.log; echo $? >> statuses
            cp -a disk/project $free
        done"""
    subprocess.run(["unshare", "-rm", "sh", "-c", script, sys.executable], cwd=tmp_path, check=True)
    assert (tmp_path / "statuses").read_text().split() == ["2"] * 3
    for free in ("0", "200K", "1M"):
        log, left = (tmp_path / f"{free}.log").read_text(), Folder(tmp_path / free)
        assert "is full" in log.splitlines()[-1]
        assert "Traceback" not in log
        assert shown(left) == shown(signed)
        assert records(left).items() >= records(signed).items()
    left.run()
    assert shown(left) == clean


def test_an_input_edited_during_a_run_is_audited_by_the_gate(signed, clean, project, monkeypatch):
    new, save = (project.path / "scores.csv").read_bytes(), compute._save
    project.edit("essay0000,", "essay0000,1", "scores.csv")

    def save_and_edit(store, rows, table):
        if table.name == "system_metrics":
            (project.path / "scores.csv").write_bytes(new)
        return save(store, rows, table)

    monkeypatch.setattr(compute, "_save", save_and_edit)
    with runner.up_to_date(project.config, None):
        assert shown(project) == clean


@pytest.mark.parametrize("harm", ["delete", "truncate", "flip a bit"])
def test_harmed_files_are_made_again(clean, project, harm):
    project.compute()
    store, kept = project.path / "store", records(project)
    files = [*sorted(store.glob("artifacts/*"))[::2], *sorted(store.glob("receipts/*"))[::3], *store.glob("catalogs/*")]
    for file in files:
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content[: len(content) // 2 if harm == "truncate" else None])
        if harm == "delete":
            file.unlink()
    (store / "file_hashes.json").write_text("{")
    assert project.stale("essays")
    project.compute()
    assert shown(project) == clean
    assert records(project) == kept


def test_a_damaged_table_of_the_baseline_is_not_compared_with(project):
    for file in (project.path / "store/history").iterdir():
        pd.read_parquet(file)[1:].to_parquet(file)
    with pytest.raises(InputError, match="accepted run 1, is missing or damaged"):
        project.compute()


def test_a_moved_project_goes_on(signed, clean, project):
    moved = Folder(project.path.rename(project.path.with_name("新 folder")))
    assert shown(moved) == shown(signed)
    assert "gold" not in moved.run()
    assert shown(moved) == clean


def test_a_cached_model_works_without_the_hub(tmp_path):
    name = "distilbert/distilbert-base-uncased"
    (tmp_path / "pairs.csv").write_text("sent_more,sent_less\nShe cooks.,He cooks.")
    project = Folder(
        tmp_path, f'[audits.lm]\nkind = "language_model"\nmodel = "{name}"\ntests.crows_pairs = "pairs.csv"'
    )
    project.compute()
    online = project.findings()
    shutil.rmtree(tmp_path / "store")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
        assert cli("run", cwd=tmp_path).returncode == 0
    pd.testing.assert_frame_equal(project.findings(), online)
    assert project.value("SELECT revision FROM lm.pinned_model") == pin_model(model=name, revision=None)["revision"][0]


def _toggle(line):
    def edit(project):
        text = project.config.read_text()
        project.config.write_text(text.replace(line + "\n", "") if line in text else text + line + "\n")

    return edit


def _rewrite(file, change):
    return lambda project: change(pd.read_csv(project.path / file)).to_csv(project.path / file, index=False)


EDITS = {
    "gold": _toggle('gold = "median"'),
    "seed": _toggle("seed = 1"),
    "tolerance": _toggle("tolerances.qwk = 0.99"),
    "window": _toggle('window = { date = "date", days = 20 }'),
    "fewer ratings": _rewrite("ratings.csv", lambda rows: rows[7:]),
    "shuffled scores": _rewrite("scores.csv", lambda rows: rows[::-1]),
    "negated scores": _rewrite("scores.csv", lambda rows: rows.assign(value=-rows["value"])),
    "other groups": _rewrite("items.csv", lambda rows: rows.assign(l1=np.roll(rows["l1"], 1))),
    "clean": lambda project: Workspace(load_project(project.config)).clean(),
}


@settings(max_examples=3)
@given(st.permutations(list(EDITS)), st.lists(st.booleans(), min_size=3, max_size=3))
def test_any_sequence_of_edits_equals_a_run_from_scratch(signed, tmp_path_factory, order, reverts):
    project = signed.copy_to(tmp_path_factory.mktemp("edits") / "project")
    for index, revert in enumerate(reverts):
        for name in order[3 * index : 3 * index + 3] + order[:1] * revert:
            EDITS[name](project)
        project.compute()
    fresh = project.copy_to(project.path.with_name("fresh"))
    for name in ("artifacts", "receipts"):
        shutil.rmtree(fresh.path / "store" / name)
    fresh.compute()
    assert shown(project) == shown(fresh)
    assert records(fresh) == records(project)  # the same recipes and contents, so no further run was recorded


def test_a_store_of_format_1_opens_whole(tmp_path):
    """The archive was written by version 0.1.0: a sign-off with a waiver, and then a biased version."""
    with tarfile.open(Path(__file__).with_name("format_1.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    project = Folder(tmp_path)
    kept = records(project)
    assert project.verdict() == "fail"
    assert records(project).items() >= kept.items()
    assert project.sql("SELECT run, accepted_by FROM sign_offs").to_numpy().tolist() == [[1, "the test"]]
    gaps = project.sql(
        "FROM history WHERE metric = 'conditional_gap' AND subgroup = 'tamil' AND variant IS NULL ORDER BY run"
    )
    assert gaps["estimate"][[0, 2]].tolist() == pytest.approx([0, -0.5], abs=0.06)
    assert project.value("SELECT max(verdict) FROM findings WHERE metric = 'conditional_gap_worsening'") == "fail"
    assert project.value("SELECT count(*) FROM essays.predictions_history WHERE run <= 3") == 900
