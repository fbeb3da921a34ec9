"""Which of an audit's assets the store already holds, given today's files, settings and code."""

import os
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name

import pyarrow.parquet as pq
from pydantic_core import to_jsonable_python

from bias_assets.steps import Asset, Input
from bias_assets.store.hashing import code_version, digest
from bias_assets.store.layout import Store
from bias_assets.store.receipts import Receipt, Recipe, find_receipt

Listing = dict[str, str | None]  # path -> content hash


def recipe_for(asset: Asset, inputs: dict[str, str]) -> Recipe:
    if isinstance(asset, Input):
        return Recipe(code=digest(asset.table), settings={}, inputs=inputs)
    code = digest([asset.table, *map(code_version, (asset.function, *asset.calls))])
    return Recipe(code=code, settings=to_jsonable_python(asset.settings), inputs=inputs)


class AuditState:
    """Looks at each input file once, so that everything in one run sees the same versions."""

    def __init__(self, root: Path, store: Store, assets: Mapping[str, Asset]) -> None:
        self.root, self.store, self.assets = root, store, assets
        self._listings: dict[str, Listing] = {}
        self._recipes: dict[str, Recipe] = {}
        self._receipts: dict[str, Receipt] = {}

    def stale_upstream(self, name: str) -> list[str]:
        return [parent for parent in self.assets[name].upstream if parent not in self._receipts]

    def refresh(self) -> dict[str, Receipt]:
        """The receipts of the assets that are up to date."""
        for name, asset in self.assets.items():
            if name not in self._recipes and not self.stale_upstream(name):
                self._recipes[name] = self._write_recipe(asset)
            recipe = self._recipes.get(name)
            if recipe and name not in self._receipts and (receipt := find_receipt(self.store, recipe)):
                self._receipts[name] = receipt
        return self._receipts

    def recipe(self, name: str) -> Recipe | None:
        """None while something upstream is stale."""
        return self._recipes.get(name)

    def artifact(self, name: str) -> Path:
        return self.store.artifact(self._receipts[name].content)

    def listing(self, name: str) -> Listing:
        return self._listings[name]

    def changed_since_listed(self, name: str) -> list[str]:
        now = self.store.hashes.of(self._files(self.assets[name]))  # type: ignore[arg-type]
        return sorted({path for path, _ in now.items() ^ self._listings[name].items()})

    def _write_recipe(self, asset: Asset) -> Recipe:
        if isinstance(asset, Input):
            if asset.observe:
                listing = resolve_name(asset.observe)(self.root, **asset.settings)
            else:
                listing = self.store.hashes.of(self._files(asset))
            self._listings[asset.name] = listing
            return recipe_for(asset, {"files": digest(listing)})
        return recipe_for(asset, {parent: self._receipts[parent].content for parent in asset.upstream})

    def _files(self, asset: Input) -> list[str]:
        files = []
        for path in asset.paths:
            if (folder := self.root / path).is_dir():
                found = (
                    file
                    for pattern in asset.patterns
                    for file in folder.glob(pattern)
                    if file.is_file() and "__pycache__" not in file.parts
                )
                files += [os.fspath(path / file.relative_to(folder)) for file in found]
            else:
                files.append(os.fspath(path))
        if asset.listed_in:
            listed = pq.ParquetFile(self.artifact(asset.listed_in)).read(["path"])["path"]
            files += filter(None, listed.to_pylist())
        return files
