"""Dagster's UI and daemon on one project, reloaded when its settings change."""

import json
import os
import signal
import subprocess
import sys
import time
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from bias_assets.errors import InputError
from bias_assets.project import load_project
from bias_assets.store.layout import Store
from dagster_project.instance import open_instance

HOST = "127.0.0.1"


def serve(config: Path, port: int) -> int:
    """Returns Dagster's exit status."""
    project = load_project(config)
    store, loaded = Store(project.root), project.file.read_bytes()
    with store.writing():
        open_instance(store, project.services).dispose()
    # Set first: a shell starts background jobs with interrupts ignored, and Dagster would inherit that.
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, lambda *_: server.send_signal(signal.SIGINT))
    server = subprocess.Popen(
        [
            sys.executable,
            "-m",
            "dagster",
            "dev",
            "-m",
            "dagster_project.definitions",
            "--host",
            HOST,
            "--port",
            str(port),
        ],
        env=os.environ | {"DAGSTER_HOME": str(store.dagster_home), "BIAS_ASSETS_CONFIG": str(project.file)},
        cwd=store.dagster_home,  # Dagster imports from the working folder; keep the user's files out of that
    )
    while server.poll() is None:
        time.sleep(1)
        try:
            if (settings := project.file.read_bytes()) != loaded:
                load_project(project.file)
                _reload(port)
                loaded = settings
        except InputError as error:
            print(f"Error: {error} The UI keeps the earlier settings.", file=sys.stderr)
            loaded = settings
        except (OSError, HTTPException):
            continue  # the file is being replaced, or the server is still starting
    return server.returncode


def _reload(port: int) -> None:
    connection = HTTPConnection(HOST, port, timeout=120)
    try:
        body = json.dumps({"query": "mutation { reloadWorkspace { __typename } }"})
        connection.request("POST", "/graphql", body, {"Content-Type": "application/json"})
        connection.getresponse().read()
    finally:
        connection.close()
