"""Wiring that the audits of text share."""

from pathlib import Path

from bias_assets.steps import MODEL_FILES, Asset, Input, Step
from bias_assets.tables import files_table, pinned_table
from bias_assets.text import tables
from bias_assets.text.probes import Language, ProbesFile

EXPORT = "bias_assets.text.saved:files_of"


def probes_asset(language: Language, own: ProbesFile | None) -> Input:
    return Input(
        tables.PROBES, observe="bias_assets.text.probes:observe_probes", settings={"language": language, "own": own}
    )


def pinned_assets(name: str, model: str, revision: str | None, root: Path) -> list[Asset]:
    """The last is called `name`, and pins a Hugging Face model or a folder to one version."""
    files = files_table(f"{name}_source", "a model's folder.")
    local = [Input(files, (Path(model),), MODEL_FILES)] if (root / model).is_dir() else []
    table = pinned_table(name, "a pretrained model")
    sources = tuple(source.name for source in local)
    return [*local, Step(table, "bias_assets.models.hub:pin_model", sources, {"model": model, "revision": revision})]
