"""The trial that scores a passage with a pretrained masked model, whose tokens are word pieces."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from assaybook import tube
from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError
from assaybook.datasets.tube import split
from assaybook.lab.inputs import Input
from assaybook.lab.records import study

__all__ = ["word_piece_table"]

BLOCK_SIZE = 4


@lru_cache(maxsize=1)
def _loaded(model: str) -> tuple[Any, Any]:
    return tube.load(model, block_size=BLOCK_SIZE)


@study(name="tube.word_piece_table", version=1, rtol=1e-3, atol=2e-3)
def word_piece_table(*, model: str, text: Input | Path, passage: int, of: int, length: int) -> dict[str, Any]:
    """Every score of one passage in blocks of 4, under a pretrained model. Taught in :doc:`/notebooks/tube/estimators`.

    Parameters
    ----------
    model
        A masked language model, as a name on the Hugging Face hub or a folder. It sees later blocks as masks.
    text, passage, of
        The test lines of `text` are cut into `of` equal runs of words. The passage opens the run of this number.
    length
        Tokens in the passage, which is all that the model reads.

    Returns
    -------
    dict
        `table` is that of `tube.table`, (blocks, 15, 4) in nats, and `spelt` is the passage as text.
    """
    words, length = split(text, "test").split(), whole_number(length, "length")
    run = len(words) // whole_number(of, "of")
    if run < length:
        raise InputError(f"the test lines hold {len(words) // length} passages of {length} words, not {of}")
    if whole_number(passage, "passage", at_least=0) >= of:
        raise InputError(f"passage must be below {of}, not {passage}")
    network, tokenizer = _loaded(model)
    opening = " ".join(words[passage * run :][:length])  # a word is at least one token
    ids = tube.tokenize(opening, tokenizer).ids[:length]
    return {"table": tube.table(network, ids).astype(np.float32), "spelt": tube.spell(ids, tokenizer)}
