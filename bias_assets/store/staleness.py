"""Why an asset is stale, in words."""

import pyarrow.parquet as pq

from bias_assets.steps import Input
from bias_assets.store.receipts import Receipt
from bias_assets.store.state import AuditState, recipe_for


def why_stale(state: AuditState, name: str, published: Receipt | None) -> str:
    """What differs from the asset as it was last published."""
    if published is None:
        return "never published"
    asset, before = state.assets[name], published.recipe
    recipe = state.recipe(name) or recipe_for(asset, {})
    reasons = ["its code changed"] if recipe.code != before.code else []
    keys = recipe.settings.keys() | before.settings.keys()
    if settings := sorted(key for key in keys if recipe.settings.get(key) != before.settings.get(key)):
        reasons.append(f"settings changed: {', '.join(settings)}")
    if waiting := state.stale_upstream(name):
        reasons.append(f"waits for {', '.join(waiting)}")
    elif isinstance(asset, Input) and asset.observe:
        reasons += ["its content changed"] * (recipe.inputs != before.inputs)
    elif isinstance(asset, Input):
        if files := _changed_files(state, name, published):
            more = f" and {len(files) - 3} more" if len(files) > 3 else ""
            reasons.append(f"files changed: {', '.join(files[:3])}{more}")
    elif inputs := sorted(key for key, content in recipe.inputs.items() if content != before.inputs.get(key)):
        reasons.append(f"inputs changed: {', '.join(inputs)}")
    return "; ".join(reasons) or "its stored result is missing or damaged"


def _changed_files(state: AuditState, name: str, published: Receipt) -> list[str]:
    artifact = state.store.artifact(published.content)
    if not state.store.is_whole(artifact):
        return []
    before = {(row["path"], row["sha256"]) for row in pq.ParquetFile(artifact).read().to_pylist()}
    return sorted({path for path, _ in before ^ set(state.listing(name).items())})
