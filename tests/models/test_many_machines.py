"""A real Dask scheduler with two worker processes, an S3 server and PostgreSQL, all on loopback."""

import glob
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import boto3
import distributed
import pandas as pd
import psycopg2
import pytest

from bias_assets import InputError
from bias_assets.models import workers
from bias_assets.scaffold import demo_folder
from tests.support import Folder, answers, free_port, wait_for

SETTINGS = """[audits.exam]
kind = "speaking"
recordings = {{ path = "recordings.csv", audio = "{audio}" }}
annotations = "ratings.csv"
encoder = {{ model = "{encoder}", layers = [1, 2] }}
groups = ["gender"]
concepts = ["gender"]
cav_repeats = 2
replicates = 200

[audits.complaints]
kind = "classifier"
texts = "complaints.csv"
language = "zh"
model = "{texts}/classifier"
language_model = "{texts}/masked"
label_map = {{ LABEL_0 = "常规", LABEL_1 = "升级" }}
identities = ["gender"]
replicates = 200
"""


@contextmanager
def running(*command, port=None, **options):
    process = subprocess.Popen(list(map(str, command)), **options)
    try:
        wait_for(lambda: port is None or answers(port))
        yield process
    finally:
        process.terminate()
        process.wait(60)


@pytest.fixture
def postgres():
    programs = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb")) or list(filter(None, [shutil.which("initdb")]))
    if not programs:
        pytest.skip("PostgreSQL is not installed")
    initdb, port = Path(programs[-1]), free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = {"user": "nobody" if os.geteuid() == 0 else None, "cwd": folder}  # it refuses to run as root
        shutil.chown(folder, options["user"] or os.geteuid())
        subprocess.run([initdb, "-D", folder, "-U", "audit", "-A", "trust", "-E", "UTF8", "-N"], check=True, **options)
        server = [initdb.with_name("postgres"), "-D", folder, "-F", "-h", "127.0.0.1", "-k", "", "-p", port]
        with running(*server, port=port, **options) as process:
            ready = [initdb.with_name("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
            wait_for(lambda: subprocess.run(ready, check=False).returncode == 0)
            yield f"audit:a-secret@127.0.0.1:{port}/postgres"
            process.send_signal(2)  # a fast shutdown, which does not wait for pooled connections


@pytest.fixture
def bucket(monkeypatch):
    port = free_port()
    for name, value in {
        "ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "ACCESS_KEY_ID": "a",
        "SECRET_ACCESS_KEY": "b",
        "EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    with running(
        sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port, port=port, stderr=subprocess.DEVNULL
    ):
        yield boto3.resource("s3", region_name="us-east-1").create_bucket(Bucket="exams")


@pytest.fixture
def cluster(bucket, tmp_path):
    """The scheduler's address and the workers' processes. They start elsewhere than in the project's folder."""
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        stack.enter_context(running(*dask, "scheduler", "--port", port, *local, port=port, cwd=tmp_path))
        worker = [*dask, "worker", f"tcp://127.0.0.1:{port}", "--nthreads", 1, "--no-nanny", *local]
        yield f"tcp://127.0.0.1:{port}", [stack.enter_context(running(*worker, cwd=tmp_path)) for _ in range(2)]


def test_a_cluster_gives_the_local_findings_although_a_worker_is_killed(
    tmp_path, tiny_encoder, tiny_text_models, postgres, bucket, cluster
):
    (address, processes), demo = cluster, demo_folder()
    local = Folder(tmp_path / "local", SETTINGS.format(audio=demo, encoder=tiny_encoder, texts=tiny_text_models))
    recordings = pd.read_csv(demo / "recordings.csv")[:120]
    recordings.to_csv(local.path / "recordings.csv", index=False)
    pd.read_csv(demo / "complaints.csv")[:90].to_csv(local.path / "complaints.csv", index=False)
    shutil.copy(demo / "ratings.csv", local.path)
    for path in recordings["path"]:
        bucket.put_object(Key=f"spring/{path}", Body=(demo / path).read_bytes())
    remote = local.copy_to(tmp_path / "remote")
    remote.edit(str(demo), "s3://exams/spring")
    remote.append(f'[services]\ncache = "s3://exams/cache"\npostgres = "postgresql+psycopg2://{postgres}"')
    newcomer = remote.copy_to(tmp_path / "newcomer")
    remote.append(f'dask = "{address}"')
    local.compute()

    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2)
        pids = client.run(os.getpid)
        victim = next(worker for worker, pid in pids.items() if pid == processes[0].pid)

        def is_midway(dask_scheduler):
            done = sum(task.state == "memory" for task in dask_scheduler.tasks.values()) + dask_scheduler.n_tasks
            return done > 150 and len(dask_scheduler.workers[victim].processing) > 0

        def kill_midway():
            wait_for(lambda: client.run_on_scheduler(is_midway), pause=0.02)
            processes[0].kill()

        killer = threading.Thread(target=kill_midway)
        killer.start()
        remote.run()
        killer.join()
    assert (processes[0].poll(), processes[1].poll()) == (-9, None)
    pd.testing.assert_frame_equal(remote.findings(), local.findings(), check_exact=True)

    with psycopg2.connect(f"postgresql://{postgres}") as database, database.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM asset_keys WHERE asset_key LIKE '%catalog%'")
        assert cursor.fetchone() == (2,)
    assert not [file for file in (remote.path / "store").rglob("*.*") if b"a-secret" in file.read_bytes()]

    # A changed object is seen, and another machine finds the rest in the shared cache.
    bucket.put_object(Key=f"spring/{recordings['path'][0]}", Body=(demo / "audio/s199_0.opus").read_bytes())
    assert "audio_files" in remote.stale()
    assert newcomer.counts("exam", "embeddings") == {"clips computed": 1, "clips cached": 119}


def test_a_missing_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(workers, "WAIT_SECONDS", 0.2)
    token = workers.SCHEDULER.set(f"tcp://127.0.0.1:{free_port()}")
    with pytest.raises(InputError, match="no scheduler answers"):
        list(workers.run_shards(lambda: sum, [[1]], label=""))
    workers.SCHEDULER.reset(token)
