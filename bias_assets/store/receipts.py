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
    """None also if the receipt or its files are damaged, so that they are computed again."""
    try:
        receipt = Receipt.model_validate_json(store.receipt(recipe.hash).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    files = map(store.artifact, filter(None, [receipt.content, receipt.excluded]))
    return receipt if receipt.recipe == recipe and all(map(store.is_whole, files)) else None


def save_receipt(store: Store, receipt: Receipt) -> None:
    write_atomically(store.receipt(receipt.recipe.hash), receipt.model_dump_json().encode())
