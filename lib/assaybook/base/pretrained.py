"""Loading pretrained models through transformers, which comes with the `models` extra."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from assaybook.base.errors import InputError


@contextmanager
def loading(name: str | Path) -> Iterator[Any]:
    """Give the transformers package, kept quiet, and turn a failure to load `name` into an `InputError`."""
    on_the_hub = isinstance(name, str) and re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name)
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
    except (OSError, ValueError, ImportError, AttributeError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
        hint = "; its code may need transformers 4" if isinstance(error, AttributeError) else ""
        raise InputError(f"cannot load {str(name)!r}: {cause}{hint}") from error
    finally:
        log.set_verbosity(verbosity)
        if bars:
            log.enable_progress_bar()


def require_weights(name: str | Path, missing: Iterable[str]) -> None:
    """Refuse a checkpoint that lacks weights, which transformers would fill at random."""
    if keys := sorted(missing):
        raise InputError(f"{str(name)!r} lacks {len(keys)} of its model's weights, such as {keys[0]}")
