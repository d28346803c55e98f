"""What `assaybook classroom` writes and a running notebook reads: the answer key, and packed downloads."""

import base64
import json
import os
import shutil
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from assaybook.base.errors import InputError
from assaybook.base.files import replacing
from assaybook.lab.inputs import Input

FORMAT = 1
EXERCISE = "exercise."  # starts the name under which a page stores an exercise's answer
STUDENTS, MANIFEST = "students", Path("downloads/assaybook.json")
MODELS = "models"  # a folder beside the manifest


def answers(results: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The `value` and `tolerance` of each exercise in a page's results, by the exercise's name."""
    values = results["values"]
    return {name.removeprefix(EXERCISE): values[name] for name in values if name.startswith(EXERCISE)}


def seal(results: Mapping[str, Any]) -> str:
    """A page's answers and parameters as text that cannot be read at a glance. It is no secret."""
    key = {"format": FORMAT, "parameters": results["parameters"], "answers": answers(results)}
    return base64.b64encode(zlib.compress(json.dumps(key).encode())).decode()


def unseal(text: str) -> dict[str, Any]:
    """The `parameters` and `answers` that `seal` was given."""
    try:
        key = json.loads(zlib.decompress(base64.b64decode(text)))
    except ValueError, zlib.error:
        raise InputError(
            "this notebook's answer key was edited; copy its cell from a fresh notebook"
        ) from None
    return _of_our_format(key, "this notebook's answer key")


def packed(wanted: Input, manifest: Path) -> Path:
    """Where a class's folder holds an input: beside the manifest, under its hash."""
    return manifest.parent / "inputs" / wanted.sha256[:16] / Path(wanted.entry["file"]).name


def use_downloads(notebook: str) -> None:
    """Inside a class's folder, cache the data packed for `notebook`, and point it at the packed models.

    The hub's client reads its variables once, so this must come before transformers is imported.
    """
    here = Path.cwd()
    places = (folder / part / MANIFEST for folder in (here, *here.parents) for part in ("", STUDENTS))
    if not (manifest := next(filter(os.path.isfile, places), None)):
        return
    contents = _of_our_format(json.loads(manifest.read_bytes()), str(manifest))
    needs = contents["notebooks"].get(notebook, {})
    for wanted in map(Input, needs.get("inputs", [])):
        if not wanted.available and packed(wanted, manifest).exists():
            with replacing(wanted.cached) as target:
                shutil.copyfile(packed(wanted, manifest), target)
    if needs.get("models"):
        os.environ["HF_HUB_CACHE"] = str(manifest.parent / MODELS)
        os.environ.setdefault("HF_HUB_OFFLINE", "1")


def _of_our_format(content: dict[str, Any], what: str) -> dict[str, Any]:
    if content.get("format") != FORMAT:
        raise InputError(f"{what} comes from another version of assaybook; install the teacher's")
    return content
