"""From text to tokens, with the count of bytes that those tokens stand for."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

ALPHABET = " abcdefghijklmnopqrstuvwxyz"
PIECE = 2**16
_BETWEEN_WORDS = re.compile(r"(?<=\S)(?=\s\S)")


@dataclass(frozen=True)
class Tokens:
    """Token ids, and the UTF-8 bytes of their text. `lossless` says whether the ids give that text back.

    Of its `characters`, not counting spaces and accents, `lost` have no token or only the unknown one.
    """

    ids: np.ndarray
    bytes: int
    tokenizer: str
    lossless: bool
    characters: int
    lost: int


def simplify(text: str) -> str:
    """`text` in 27 symbols: lower case, no accents or soft hyphens, and one space for each run of anything else."""
    bare = re.sub("[\u00ad\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
    return re.sub("[^a-z]+", " ", bare).strip()


def letter_ids(simple: str) -> np.ndarray:
    """The places in `ALPHABET` of the characters of a simplified text."""
    return (np.frombuffer(simple.encode(), np.uint8) % 32).astype(np.int64)


def tokenize(text: str, tokenizer: Any = None) -> Tokens:
    """The token ids of a text, with the number of bytes that they stand for.

    No special token is added. One in the text, such as `<|endoftext|>`, is that token, but the mask and the padding
    stay text. Taught in :doc:`/notebooks/tube/evaluate`.

    Parameters
    ----------
    text
        The text.
    tokenizer
        A Hugging Face tokenizer. With None, the text is reduced to spaces and a to z, one token a character, and its
        bytes are those of the reduced text.

    Returns
    -------
    Tokens
        It has the `ids` (tokens,), the text's UTF-8 `bytes`, the `tokenizer`'s name, and `lossless`: whether the ids
        give the text back. Of its `characters`, not counting spaces, `lost` have no token or only the unknown one.

    Examples
    --------
    >>> tokenize("A cab!").ids
    array([1, 0, 3, 1, 2])
    """
    if tokenizer is None:
        simple = " ".join(filter(None, map(simplify, _pieces(text))))
        letters = sum(len(re.sub(r"[\W\d_]", "", _bare(piece))) for piece in _pieces(text))
        lost = max(letters - len(simple) + simple.count(" "), 0)
        return Tokens(letter_ids(simple), len(simple), "27 letters", simple == text, letters, lost)
    ids, lossless, characters, lost = [np.zeros(0, np.int64)], True, 0, 0
    unknown = tokenizer.unk_token if tokenizer.unk_token != tokenizer.eos_token else None
    for piece in _pieces(text):
        own = _encoded(piece, tokenizer)
        ids.append(np.array(own, np.int64))
        decoded = tokenizer.decode(own, clean_up_tokenization_spaces=False)
        before, after = (len(_bare(form.replace(unknown or "", ""))) for form in (piece, decoded))
        lossless, characters, lost = (
            lossless and decoded == piece,
            characters + before,
            lost + max(before - after, 0),
        )
    name = getattr(tokenizer, "name_or_path", "") or type(tokenizer).__name__
    return Tokens(np.concatenate(ids), len(text.encode()), name, lossless, characters, lost)


def special_tokens(tokenizer: Any) -> tuple[list[int], list[int]]:
    """The ids that a tokenizer puts before and after a text."""
    framed, bare = (tokenizer("a", add_special_tokens=choice)["input_ids"] for choice in (True, False))
    start = framed.index(bare[0]) if bare else len(framed)
    return framed[:start], framed[start + len(bare) :]


def _encoded(piece: str, tokenizer: Any) -> list[int]:
    never = {tokenizer.mask_token, tokenizer.pad_token} - {None, tokenizer.eos_token, tokenizer.unk_token}
    parts = re.split(f"({'|'.join(map(re.escape, never))})", piece) if never else [piece]
    options = {"add_special_tokens": False, "verbose": False}
    found = (tokenizer(part, split_special_tokens=part in never, **options)["input_ids"] for part in parts)
    return [token for ids in found for token in ids]


def _bare(text: str) -> str:
    """The characters that carry a text: not its case, spacing, accents or invisible marks."""
    plain = unicodedata.normalize("NFKD", text).casefold()
    kinds = {mark: unicodedata.category(mark) for mark in set(plain)}
    return plain.translate(
        {ord(mark): None for mark, kind in kinds.items() if kind[0] in "ZC" or kind == "Mn"}
    )


def spell(ids: np.ndarray, tokenizer: Any = None) -> str:
    """The text of some tokens.

    Taught in :doc:`/notebooks/tube/evaluate`.

    Parameters
    ----------
    ids
        Token ids, (tokens,).
    tokenizer
        The Hugging Face tokenizer that made them; None for the book's 27 symbols.

    Returns
    -------
    str
        The decoded text.

    Examples
    --------
    >>> spell(np.array([1, 0, 3, 1, 2]))
    'a cab'
    """
    return "".join(ALPHABET[index] for index in ids) if tokenizer is None else tokenizer.decode(ids.tolist())


def _pieces(text: str) -> Iterator[str]:
    """A long text cut between words, because tokenizers need hundreds of bytes for each token they hold."""
    start = 0
    while start < len(text):
        gap = _BETWEEN_WORDS.search(text, start + PIECE)
        end = gap.start() if gap else len(text)
        yield text[start:end]
        start = end
