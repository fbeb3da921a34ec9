"""The Dagster instance that the command line and the UI share: SQLite files in the store, or PostgreSQL."""

import os
from typing import Any

import dagster as dg
import yaml

from bias_assets.errors import InputError, require
from bias_assets.settings import Services
from bias_assets.store.atomic import write_atomically
from bias_assets.store.layout import Store

DEFAULTS = {"telemetry": {"enabled": False}, "nux": {"enabled": False}}
# Capturing the output would hide the progress bars from the terminal.
NO_CAPTURE = {
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}
POSTGRES_URL = "BIAS_ASSETS_POSTGRES_URL"  # so that a password is not copied into the store
POSTGRES = {"postgres": {"postgres_url": {"env": POSTGRES_URL}}}


def open_instance(store: Store, services: Services) -> dg.DagsterInstance:
    """Hold the store's lock. Whatever else a user adds to its dagster.yaml is kept."""
    file = store.dagster_home / "dagster.yaml"
    before: dict[str, Any] = (yaml.safe_load(file.read_bytes()) or {}) if file.exists() else {}
    settings = DEFAULTS | {key: value for key, value in before.items() if value != POSTGRES}
    if services.postgres:
        settings["storage"], os.environ[POSTGRES_URL] = POSTGRES, _checked(services.postgres)
    if settings != before:
        write_atomically(file, yaml.safe_dump(settings).encode())
    return dg.DagsterInstance.local_temp(str(store.dagster_home), overrides=NO_CAPTURE)


def _checked(address: str) -> str:
    """Dagster would retry for a long time, and then print the address with its password."""
    require("dagster_postgres", extra="postgres")
    import psycopg2

    rest = address.partition("://")[2]
    try:
        psycopg2.connect(f"postgresql://{rest}", connect_timeout=10).close()
    except psycopg2.OperationalError as error:
        raise InputError(f"services.postgres: {str(error).splitlines()[0]}") from None
    except psycopg2.Error:
        raise InputError("services.postgres: write it as postgresql+psycopg2://user@host:5432/database.") from None
    return f"postgresql+psycopg2://{rest}"
