"""The code location: BIAS_ASSETS_CONFIG, else ./audits.toml, else the bundled demo."""

import os
from pathlib import Path

import dagster as dg

from bias_assets.scaffold import demo_folder
from dagster_project.build import build_definitions


@dg.definitions
def defs() -> dg.Definitions:
    if "BIAS_ASSETS_CONFIG" in os.environ or Path("audits.toml").exists():
        return build_definitions(os.environ.get("BIAS_ASSETS_CONFIG", "audits.toml"))
    return build_definitions(demo_folder() / "audits.toml", automate=False)
