"""The registry of data sets and weights: source, licence, credit, hash and recipe, one file a paper."""

import hashlib
import os
import pkgutil
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from assaybook.base.errors import InputError, unknown
from assaybook.base.files import content_hash, replacing
from assaybook.lab import project, sources

__all__ = ["Input"]


def registry() -> dict[str, dict[str, Any]]:
    """Every entry of `data/registry`, by name.

    A copy of the book outlives the release that it came from, so the installed registry says where the library's
    own recipes stand today.
    """
    entries, installed = _registry_in(project.root()), _registry_in(project.installed())
    for name, entry in entries.items():
        if entry.get("recipe", "").startswith("assaybook.") and "recipe" in installed.get(name, {}):
            entries[name] = entry | {"recipe": installed[name]["recipe"]}
    return entries


def _registry_in(root: Path) -> dict[str, dict[str, Any]]:
    files = sorted((root / "data/registry").glob("[!.]*.toml"))
    return {name: entry for file in files for name, entry in _entries(file, file.stat().st_mtime_ns).items()}


@cache
def _entries(file: Path, modified: int) -> dict[str, dict[str, Any]]:
    return tomllib.loads(file.read_text(encoding="utf-8"))


@cache
def _hash(path: Path, modified: int) -> str:
    return content_hash(path)


@dataclass(frozen=True)
class Input:
    """A registered data set or model. Its hash comes from the registry, so a record opens without the file itself.

    Taught in :doc:`/book/manual/data`.

    Attributes
    ----------
    name
        Its name in `data/registry`, as `assaybook data` lists it.

    Examples
    --------
    >>> Input("fashion-resnet50").available
    True
    """

    name: str

    @property
    def entry(self) -> dict[str, Any]:
        """Its entry in the registry: file, source, licence, credit, hash and any recipe."""
        entries = registry()
        if self.name not in entries:
            raise unknown("input", self.name, entries)
        return entries[self.name]

    @property
    def sha256(self) -> str:
        """The hash that the registry gives its file."""
        return self.entry["sha256"]

    @property
    def local_recipe(self) -> str | None:
        """The recipe of an input that is neither shipped nor downloaded, and so is made on each machine."""
        return None if self.entry.get("shipped") or "url" in self.entry else self.entry.get("recipe")

    @property
    def cached(self) -> Path:
        """Where the user's cache keeps the file, once it is downloaded, or rebuilt by its recipe as that is now."""
        folder = project.cache_folder() / "inputs" / self.sha256[:16]
        if self.local_recipe:
            functions = sorted({each.function for each in sources.reachable(self.local_recipe).values()})
            folder /= hashlib.sha256(repr(functions).encode()).hexdigest()[:16]
        return folder / Path(self.entry["file"]).name

    @property
    def available(self) -> bool:
        """Whether `path` can answer with no network and no rebuilding."""
        return self._local().exists() or self.cached.exists()

    def path(self) -> Path:
        """Find the file, and download it if it has an address.

        Returns
        -------
        pathlib.Path
            The file: shipped, under $ASSAYBOOK_DATA, downloaded, or rebuilt earlier by `assaybook data`.
        """
        entry, local, cached = self.entry, self._local(), self.cached
        if local.exists():
            if _hash(local, local.stat().st_mtime_ns) != self.sha256:
                raise InputError(f"{local} is not the registered {self.name!r}: its SHA-256 differs")
            return local
        if "url" in entry:
            import pooch
            import requests

            pooch.get_logger().setLevel("WARNING")
            try:
                return Path(pooch.retrieve(entry["url"], self.sha256, cached.name, cached.parent))
            except requests.RequestException:
                raise InputError(
                    f"{self.name!r} could not be downloaded from {entry['url']}; save it as "
                    f"{entry['file']} in a folder, and name that folder in ASSAYBOOK_DATA"
                ) from None
        # A recipe's floating-point output differs between processors, so its hash is not checked.
        if cached.exists():
            return cached
        remedy = (
            f"run `assaybook data {self.name}`" if "recipe" in entry else f"get it from {entry['source']}"
        )
        raise InputError(f"{self.name!r} is not here as {entry['file']} under ASSAYBOOK_DATA; {remedy}")

    def rebuild(self, target: Path | None = None) -> Path:
        """Run the recipe.

        Parameters
        ----------
        target
            The file to write; by default one in the user's cache, where `path` finds it.

        Returns
        -------
        pathlib.Path
            The file that was written.
        """
        if "recipe" not in self.entry:
            raise InputError(f"{self.name!r} has no recipe; it comes from {self.entry['source']}")
        target = target or self.cached
        with replacing(target) as scratch:
            pkgutil.resolve_name(self.entry["recipe"])(scratch)
        return target

    def _local(self) -> Path:
        entry = self.entry
        outside = None if entry.get("shipped") else os.environ.get("ASSAYBOOK_DATA")
        return Path(outside or project.root() / "data/inputs") / entry["file"]
