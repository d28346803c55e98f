"""Token ids as people pass them: one sequence, a ragged list, a padded batch, or a tokenizer's whole output."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from assaybook.base.errors import InputError


class Verbatim(list):
    """Sequences in which every id is text, such as the windows of one document."""


def as_groups(model: Any, tokens: Any, given: int = 0) -> list[np.ndarray]:
    """The sequences as runs of equal length, without padding, or the special tokens that the model adds itself."""
    if isinstance(tokens, Mapping) and "input_ids" in tokens:
        rows = _rows(tokens["input_ids"])
        if "attention_mask" in tokens:
            masks = _rows(tokens["attention_mask"], kinds="iub")
            if list(map(len, masks)) != list(map(len, rows)):
                raise InputError("attention_mask must have the shape of input_ids")
            rows = [row[mask.astype(bool)] for row, mask in zip(rows, masks, strict=True)]
        else:
            rows = _unpadded(model, rows)
    else:
        rows = _rows(tokens) if isinstance(tokens, Verbatim) else _unpadded(model, _rows(tokens))
    prefix, suffix = getattr(model, "framing", ([], []))
    if (prefix or suffix) and not isinstance(tokens, Verbatim):
        rows = [_unframed(row, [] if given else prefix, suffix) for row in rows]
    if not all(map(len, rows)):
        raise InputError("a sequence holds nothing but padding and special tokens")
    return [np.stack(list(run)) for _, run in itertools.groupby(rows, len)]


def _unpadded(model: Any, rows: list[np.ndarray]) -> list[np.ndarray]:
    """Rows less their padding. Where the end token also pads, the longest row must show that none is text."""
    pad, end = getattr(model, "pad_id", None), getattr(model, "end_id", None)
    if (filler := end if pad is None else pad) is None:
        return rows
    kept = [np.flatnonzero(row != filler) for row in rows]
    bare = [row[own[0] : own[-1] + 1] if len(own) else row[:0] for row, own in zip(rows, kept, strict=True)]
    runs = [len(row) - len(own) for row, own in zip(rows, bare, strict=True)]
    if filler != end or (pad == end and min(runs) == 0):
        return bare
    if any(len(row) > 1 and ((row[:2] == end).all() or (row[-2:] == end).all()) for row in rows):
        raise InputError(
            f"the end token {end} repeats at an end of a sequence, as padding would; pass the tokenizer's whole "
            "output, with its attention_mask, or sequences without padding"
        )
    return rows


def _unframed(row: np.ndarray, prefix: list[int], suffix: list[int]) -> np.ndarray:
    start = len(prefix) if row[: len(prefix)].tolist() == prefix else 0
    stop = len(row) - len(suffix)
    return row[start : stop if row[stop:].tolist() == suffix else None]


def _rows(tokens: Any, kinds: str = "iu") -> list[np.ndarray]:
    is_list = isinstance(tokens, list | tuple) and tokens and all(map(_is_sequence, tokens))
    rows = [_as_ids(row, kinds) for row in tokens] if is_list else list(np.atleast_2d(_as_ids(tokens, kinds)))
    if any(row.ndim != 1 for row in rows):
        raise InputError("tokens must be one sequence of ids, or several; these have more than two axes")
    return rows


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def _as_ids(values: Any, kinds: str) -> np.ndarray:
    try:
        ids = np.asarray(values.detach().cpu() if isinstance(values, torch.Tensor) else values)
    except (TypeError, ValueError) as error:
        raise InputError(f"tokens must be sequences of whole numbers: {error}") from None
    if not ids.size:
        raise InputError("tokens is empty, or holds an empty sequence")
    if ids.dtype.kind not in kinds or not ids.ndim:
        raise InputError(
            f"tokens must be sequences of whole-number ids, not {ids.dtype.name}; tube.evaluate takes text"
        )
    return ids
