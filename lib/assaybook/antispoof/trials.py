"""Score files and key files: the ASVspoof layouts, In-the-Wild's, and any table with a header."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from assaybook.antispoof.metrics import VerifierErrors, verifier_errors
from assaybook.base.audio import READABLE, UNREADABLE
from assaybook.base.errors import InputError, unknown
from assaybook.base.tables import locate, numbers, read_table

# Words are compared in lower case, without spaces or punctuation.
IS_BONAFIDE = {"bonafide": True, "genuine": True, "real": True, "human": True}
IS_BONAFIDE |= {"spoof": False, "spoofed": False, "fake": False, "deepfake": False}
HEADINGS = {
    "trial": (
        *("trial", "trialid", "filename", "file", "filepath", "path", "audio", "recording"),
        *("utterance", "utteranceid", "utt", "uttid", "fileid", "id", "name"),
    ),
    "label": ("cmlabel", "label", "key", "class"),
    "attack": ("attack", "attackid", "attacklabel", "system", "systemid"),
    "subset": ("subset",),
    "score": ("cmscore", "score", "scores"),
}
_ASVSPOOF_2021 = {"trial": 1, "attack": 4, "label": 5, "subset": 7}
# Where things are in a key file without a header, by its number of columns.
KEY_LAYOUTS = {
    2: {"trial": 0, "label": 1},
    3: {"trial": 0, "attack": 1, "label": 2},
    4: {"trial": 0, "attack": 1, "label": 2},  # an ASVspoof 2019 score file
    5: {"trial": 1, "attack": 3, "label": 4},  # ASVspoof 2019
    8: _ASVSPOOF_2021,
    10: {"trial": 1, "attack": 7, "label": 8},  # ASVspoof 5
    13: _ASVSPOOF_2021,
}
NO_ATTACK = "-"
_FOLDER_OR_SUFFIX = r"^.*[/\\]|(?i:\.(" + "|".join(s[1:] for s in sorted(READABLE | UNREADABLE)) + "))$"


def read_scores(path: str | Path) -> pd.DataFrame:
    """A score file as the columns `trial` and `score`.

    Without a header, the trial comes first and the score last. A row that is repeated exactly counts once.
    """
    table = read_table(path, as_text=True)
    if table.columns[-1] == "0":  # a first score of 0, which passes for the column label that pandas writes
        table = read_table(path, header=False, as_text=True)
    if table.shape[1] < 2:
        raise InputError(f"{path} has one column; each row needs a trial's name and its score")
    has_header = isinstance(table.columns[0], str)
    trial, score = (_heading(table, role) if has_header else None for role in ("trial", "score"))
    if trial is None:
        trial = next(
            (name for name in table.columns[:-1] if not str(name).startswith("Unnamed")), table.columns[0]
        )
    if score is None:
        score = table.columns[-1]
        if any(
            _looks_numeric(table[name])
            for name in table.columns[:-1]
            if name != trial and name != "Unnamed: 0"
        ):
            raise InputError(f"{path} has several columns of numbers; add a header that calls one 'score'")
    values = numbers(table[score])
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        cell = table[score].iloc[bad[0]]
        raise InputError(
            f"{locate(table, bad[0])}: the score {cell!r} is not a finite number ({bad.size} such rows)"
        )
    return _distinct(pd.DataFrame({"trial": table[trial], "score": values}), table)


def read_keys(path: str | Path) -> pd.DataFrame:
    """A key file as the columns `trial`, `bonafide` (True or False), `attack` and, if it has one, `subset`."""
    table = read_table(path, header=False, as_text=True)
    columns: dict[str, str | int | None]
    if any(_word(cell) in HEADINGS["label"] + HEADINGS["trial"] for cell in table.iloc[0]) or _is_parquet(
        table
    ):
        table = read_table(path, header=True, as_text=True)
        columns = {role: _heading(table, role) for role in ("trial", "label", "attack", "subset")}
        for role in ("trial", "label"):
            if columns[role] is None:
                raise InputError(f"{path} has no column called {', '.join(HEADINGS[role][:4])} or the like")
    elif table.shape[1] in KEY_LAYOUTS:
        columns = dict(KEY_LAYOUTS[table.shape[1]])
    else:
        raise InputError(
            f"{path} has {table.shape[1]} column(s), like no ASVspoof key file; "
            "add a header that names 'trial' and 'label'"
        )
    keys = pd.DataFrame({"trial": table[columns["trial"]]})
    keys["bonafide"] = _categories(table[columns["label"]], IS_BONAFIDE, "bonafide or spoof").astype(bool)
    attack = columns.get("attack")
    keys["attack"] = (
        NO_ATTACK if attack is None else table[attack].mask(keys.bonafide | (table[attack] == ""), NO_ATTACK)
    )
    if columns.get("subset") is not None:
        keys["subset"] = table[columns["subset"]].str.lower()
    return _distinct(keys, table)


def choose_subset(keys: pd.DataFrame, subset: str | None = None) -> tuple[pd.DataFrame, str]:
    """The rows of one subset, and its name. The default is `eval` if the keys have subsets, else `all`."""
    names = list(keys["subset"].unique()) if "subset" in keys else []
    if subset is None:
        subset = "eval" if len(names) > 1 else names[0] if names else "all"
    if subset == "all":
        return keys, subset
    if subset not in names:
        raise unknown("subset", subset, [*names, "all"])
    return keys[keys["subset"] == subset], subset


def scores_for(keys: pd.DataFrame, scores: pd.DataFrame) -> np.ndarray:
    """The score of each row of `keys`. Names match as written or, failing that, without folder and extension."""
    rows = _rows(keys.trial, scores.trial)
    for plainer in (lambda names: names.str.removeprefix("./"), bare_names):
        if (rows < 0).any():
            scored, wanted = plainer(scores.trial), plainer(keys.trial)
            if scored.is_unique and wanted.is_unique:
                rows = _rows(wanted, scored)
    if (missing := np.flatnonzero(rows < 0)).size:
        raise InputError(
            f"{missing.size:,} of the {len(keys):,} keyed trials have no score, such as "
            f"{keys.trial.iloc[missing[0]]!r}; the first trial in the score file is {scores.trial.iloc[0]!r}"
        )
    return scores.score.to_numpy()[rows]


def bare_names(trials: pd.Series) -> pd.Series:
    """Trial names without their folders and audio extensions, and with accents spelt one way."""
    return trials.str.replace(_FOLDER_OR_SUFFIX, "", regex=True).str.normalize("NFC")


def read_verifier(path: str | Path) -> VerifierErrors:
    """A speaker verifier's errors, from rows that end with target, nontarget or spoof and then a score."""
    table = read_table(path, as_text=True)
    if table.shape[1] < 2:
        raise InputError(f"{path} has one column; each row needs target, nontarget or spoof, and a score")
    kinds = {"target": 0, "nontarget": 1, "spoof": 2}
    kind = _categories(table[table.columns[-2]], kinds, "target, nontarget or spoof")
    values = numbers(table[table.columns[-1]])
    return verifier_errors(*(values[kind == index] for index in kinds.values()))


def _rows(wanted: pd.Series, names: pd.Series) -> np.ndarray:
    """Where each wanted name is in `names`, or -1."""
    return pc.index_in(pa.array(wanted), pa.array(names)).fill_null(-1).to_numpy()


def _word(cell: object) -> str:
    return re.sub(r"[\W_]", "", str(cell)).lower()


def _is_parquet(table: pd.DataFrame) -> bool:
    return isinstance(table.columns[0], str)


def _heading(table: pd.DataFrame, role: str) -> str | None:
    names = {_word(name): name for name in table.columns}
    return next((names[word] for word in HEADINGS[role] if word in names), None)


def _looks_numeric(column: pd.Series) -> bool:
    return bool(column.head(20).str.fullmatch(r"[-+−]?[\d.,]*\d[.,]?([eE][-+]?\d+)?").all())


def _categories(column: pd.Series, meanings: dict, expected: str) -> np.ndarray:
    codes, spellings = column.factorize()
    words: Sequence[str] = [_word(spelling) for spelling in spellings]
    for code, word in enumerate(words):
        if word not in meanings:
            place = locate(column, int(np.argmax(codes == code)))
            hint = "; corpora disagree on what 0 and 1 mean, so write the words" if word.isdigit() else ""
            raise InputError(f"{place}: the label {spellings[code]!r} is not {expected}{hint}")
    return np.array([meanings[word] for word in words])[codes]


def _distinct(rows: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """`rows` with exact repeats dropped; `table` is where they were read from."""
    if (unnamed := np.flatnonzero(rows.trial == "")).size:
        raise InputError(f"{locate(table, unnamed[0])}: the trial has no name")
    if rows.trial.is_unique:
        return rows
    rows = rows.drop_duplicates()
    if len(clashes := rows[rows.trial.duplicated()]):
        place = locate(table, clashes.index[0])
        raise InputError(f"{place}: trial {clashes.trial.iloc[0]!r} is listed again, with another value")
    return rows.reset_index(drop=True)
