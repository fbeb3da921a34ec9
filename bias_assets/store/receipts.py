"""A recipe says what goes into an asset, and a receipt what came out."""

from typing import Any

from pydantic import BaseModel

from bias_assets.store.atomic import write_atomically
from bias_assets.store.hashing import digest
from bias_assets.store.layout import Store


class Recipe(BaseModel):
    code: str
    settings: dict[str, Any]
    inputs: dict[str, str]  # content hashes

    @property
    def hash(self) -> str:
        return digest(self)


class Receipt(BaseModel):
    recipe: Recipe
    content: str
    excluded: str | None  # apart from the content, so that an ignored row recomputes nothing downstream


def find_receipt(store: Store, recipe: Recipe) -> Receipt | None:
    file = store.receipt(recipe.hash)
    if not file.exists():
        return None
    receipt = Receipt.model_validate_json(file.read_bytes())
    hashes = filter(None, [receipt.content, receipt.excluded])
    return receipt if all(store.artifact(content).exists() for content in hashes) else None


def save_receipt(store: Store, receipt: Receipt) -> None:
    write_atomically(store.receipt(receipt.recipe.hash), receipt.model_dump_json().encode())
