"""From text to tokens, with the count of bytes that those tokens stand for."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from assaybook.base.errors import InputError

ALPHABET = " abcdefghijklmnopqrstuvwxyz"
PIECE = 2**16
_BETWEEN_WORDS = re.compile(r"(?<=\S)(?=\s\S)")


@dataclass(frozen=True)
class Tokens:
    """Token ids, and the UTF-8 bytes of their text. `lossless` says whether the ids give that text back."""

    ids: np.ndarray
    bytes: int
    tokenizer: str
    lossless: bool


def read_text(path: Path | str) -> str:
    """A UTF-8 text file, with or without a byte-order mark, and with any line endings read as one byte."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (at byte {error.start}); save it as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text (it holds zero bytes); save it as UTF-8")
    if text.startswith("{\\rtf"):
        raise InputError(f"{path} is rich text (RTF); save it as plain text")
    return text


def simplify(text: str) -> str:
    """`text` in 27 symbols: lower case, no accents or soft hyphens, and one space for each run of anything else."""
    bare = re.sub("[\u00ad\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
    return re.sub("[^a-z]+", " ", bare).strip()


def letter_ids(simple: str) -> np.ndarray:
    """The places in `ALPHABET` of the characters of a simplified text."""
    return (np.frombuffer(simple.encode(), np.uint8) % 32).astype(np.int64)


def tokenize(text: str, tokenizer: Any = None) -> Tokens:
    """`text` through a Hugging Face tokenizer, with no special tokens; or simplified, one token a letter.

    Letters are counted as the bytes of the simplified text, which is what their model gives a probability to.
    """
    if tokenizer is None:
        simple = " ".join(filter(None, map(simplify, _pieces(text))))
        if not simple:
            raise InputError("the text has none of the letters a to z, which are all that this model reads")
        return Tokens(letter_ids(simple), len(simple), "27 letters", simple == text)
    parts, lossless = [], True
    for piece in _pieces(text):
        # Split special tokens, so that "[MASK]" in a text is six characters and not the mask.
        ids = tokenizer(piece, add_special_tokens=False, split_special_tokens=True, verbose=False)[
            "input_ids"
        ]
        lossless = lossless and tokenizer.decode(ids, clean_up_tokenization_spaces=False) == piece
        parts.append(np.array(ids, np.int64))
    if not sum(map(len, parts)):
        raise InputError("the text is empty")
    name = getattr(tokenizer, "name_or_path", "") or type(tokenizer).__name__
    return Tokens(np.concatenate(parts), len(text.encode()), name, lossless)


def spell(ids: np.ndarray, tokenizer: Any = None) -> str:
    """The text of some tokens."""
    return "".join(ALPHABET[index] for index in ids) if tokenizer is None else tokenizer.decode(ids.tolist())


def _pieces(text: str) -> Iterator[str]:
    """A long text cut between words, because tokenizers need hundreds of bytes for each token they hold."""
    start = 0
    while start < len(text):
        gap = _BETWEEN_WORDS.search(text, start + PIECE)
        end = gap.start() if gap else len(text)
        yield text[start:end]
        start = end
