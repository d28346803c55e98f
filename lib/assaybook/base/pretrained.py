"""Loading pretrained models through transformers, which comes with the `models` extra."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from assaybook.base.errors import InputError
from assaybook.base.files import content_hash

HUB_NAME = r"\w[\w.-]*(/\w[\w.-]*)?"


@contextmanager
def loading(name: str | Path) -> Iterator[Any]:
    """Give the transformers package, kept quiet, and turn a failure to load `name` into an `InputError`."""
    on_the_hub = isinstance(name, str) and re.fullmatch(HUB_NAME, name)
    if not on_the_hub and not Path(name).is_dir():
        raise InputError(f"{name}: no such folder")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")  # about widgets, which we do not use
        try:
            import transformers
        except ImportError:
            raise InputError(f"loading {str(name)!r} needs pip install 'assaybook[models]'") from None
    log = transformers.logging
    verbosity, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield transformers
    except InputError:
        raise
    except (OSError, ValueError, ImportError, AttributeError, KeyError, TypeError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
        is_old_code = isinstance(error, AttributeError | KeyError | TypeError | ImportError)
        hint = "; if it brings its own code, see the manual's page on installing" if is_old_code else ""
        raise InputError(f"cannot load {str(name)!r}: {cause}{hint}") from error
    finally:
        log.set_verbosity(verbosity)
        if bars:
            log.enable_progress_bar()


def identity(name: str | Path, *, refresh: bool = True) -> str | None:
    """What a name stands for now: the hash of a file or folder, or a downloaded hub model's revision; else None.

    With `refresh`, the hub is first asked for the revision that loading the model would get, if it answers.
    """
    if os.path.exists(name):  # noqa: PTH110, since Path refuses a text that is too long to be one
        return content_hash(Path(name))
    if not re.fullmatch(HUB_NAME, str(name)) or not _has_hub():
        return None
    from huggingface_hub import constants

    revision = Path(constants.HF_HUB_CACHE, f"models--{str(name).replace('/', '--')}", "refs", "main")
    if not os.path.isfile(revision):  # noqa: PTH113
        return None
    if refresh:
        _ask_the_hub(str(name))
    return revision.read_text(encoding="utf-8")


@cache
def _has_hub() -> bool:
    return find_spec("huggingface_hub") is not None


@cache
def _ask_the_hub(name: str) -> None:
    from huggingface_hub import hf_hub_download

    with suppress(OSError, ValueError):
        hf_hub_download(name, "config.json", etag_timeout=3)


def require_weights(name: str | Path, missing: Iterable[str]) -> None:
    """Refuse a checkpoint that lacks weights, which transformers would fill at random."""
    if keys := sorted(missing):
        raise InputError(f"{str(name)!r} lacks {len(keys)} of its model's weights, such as {keys[0]}")
