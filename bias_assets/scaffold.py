"""Starting a project: from a commented template, or from the demo."""

import filecmp
import shutil
from importlib.resources import files
from pathlib import Path

from bias_assets.errors import InputError, suggest
from bias_assets.project import KINDS


def demo_folder() -> Path:
    return Path(str(files("bias_assets_data"))) / "demo"


def write_template(kind: str, folder: Path) -> Path:
    if kind not in KINDS:
        raise InputError(f"Unknown kind of audit {kind!r}. {suggest(kind, KINDS)}")
    file = folder / "audits.toml"
    if file.exists():
        raise InputError(f"{file} already exists. Edit it, or name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    file.write_bytes((files(f"bias_assets.{kind}") / "template.toml").read_bytes())
    return file


def write_demo(folder: Path) -> Path:
    """Nothing of the user's is overwritten."""
    demo = demo_folder()
    bundled = [file for file in demo.rglob("*") if file.is_file() and not file.is_relative_to(demo / "store")]
    copies = {file: folder / file.relative_to(demo) for file in bundled}
    for file, copy in copies.items():
        if copy.exists() and not filecmp.cmp(file, copy, shallow=False):
            raise InputError(
                f"{copy} exists and differs from the demo's. Name another folder, or run the project as it is: "
                f"bias-assets run -c {folder / 'audits.toml'}"
            )
    for file, copy in copies.items():
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    return folder / "audits.toml"
