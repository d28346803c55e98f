"""Score files and key files: the ASVspoof layouts, In-the-Wild's, and any table with a header."""

import re
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from assaybook.antispoof.matching import choose_subset, positions
from assaybook.antispoof.metrics import VerifierErrors, verifier_errors
from assaybook.base.errors import InputError
from assaybook.base.table_cells import locate, numbers
from assaybook.base.table_layout import DoubtfulHeader, is_number
from assaybook.base.tables import how_read, read_table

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
    "speaker": ("speaker", "speakerid", "spk", "spkid"),
    "score": ("cmscore", "score", "scores"),
}
SUBSETS = (
    "eval",
    "progress",
    "hidden",
    "hiddentrack",
    "hiddentrack1",
    "hiddentrack2",
    "train",
    "dev",
    "test",
)
VERIFIER_KINDS = {"target": 0, "nontarget": 1, "spoof": 2}
NO_ATTACK = "-"
ROWS_TRIED = 1000  # to find which column holds what


def read_scores(path: str | Path, **layout: Any) -> pd.DataFrame:
    """Read a score file.

    Unless a header names them, the trial comes first, and the score is the only other column of numbers. A row that
    is repeated exactly counts once. Taught in :doc:`/notebooks/antispoof/evaluate`.

    Parameters
    ----------
    path
        The file.
    **layout
        `header`, `separator` and `decimal`, which settle how :doc:`a table </book/manual/files>` is read.

    Returns
    -------
    pandas.DataFrame
        A row a trial, with the columns `trial` and `score`.
    """
    table = _table(path, layout, "score")
    if table.shape[1] < 2:
        raise InputError(f"{path} has one column; each row needs a trial's name and its score")
    names = [name for name in table if not str(name).startswith("Unnamed: 0")]
    trial = _heading(table, "trial") or (names if len(names) > 1 else table.columns)[0]
    if (score := _heading(table, "score")) is None:
        numeric = [
            name for name in names if name != trial and table[name].head(20).map(is_number).mean() > 0.5
        ]
        if len(numeric) > 1:
            raise InputError(f"{path} has several columns of numbers; add a header that calls one 'score'")
        score = (numeric or names)[-1]
    values = numbers(table[score])
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        cell = table[score].iloc[bad[0]]
        raise InputError(
            f"{locate(table, bad[0])}: the score {cell!r} is not a finite number ({bad.size} such rows)"
        )
    rows = pd.DataFrame({"trial": table[trial], "score": values})
    return _distinct(rows, table, {"trial": trial, "score": score})


def read_keys(path: str | Path, **layout: Any) -> pd.DataFrame:
    """Read a key file: one of ASVspoof's, or any table with a header that names trials and labels.

    Taught in :doc:`/notebooks/antispoof/evaluate`.

    Parameters
    ----------
    path
        The file.
    **layout
        `header`, `separator` and `decimal`, which settle how :doc:`a table </book/manual/files>` is read.

    Returns
    -------
    pandas.DataFrame
        A row a trial, with the columns `trial`, `bonafide` (True or False) and `attack`, and `subset` and `speaker`
        if the file has them.
    """
    table = _table(path, layout, "label")
    if isinstance(table.columns[0], str):
        found = {role: _heading(table, role) for role in HEADINGS if role != "score"}
        columns = {role: name for role, name in found.items() if name}
    else:
        columns = _unnamed_keys(table)
    for role in ("trial", "label"):
        if role not in columns:
            raise InputError(f"{path} has no column called {', '.join(HEADINGS[role][:4])} or the like")
    keys = pd.DataFrame({"trial": table[columns["trial"]], "attack": NO_ATTACK})
    keys.insert(
        1, "bonafide", _categories(table[columns["label"]], IS_BONAFIDE, "bonafide or spoof").astype(bool)
    )
    if "attack" in columns:
        keys["attack"] = (attacks := table[columns["attack"]]).mask(
            keys.bonafide | (attacks == ""), NO_ATTACK
        )
    if "subset" in columns:
        keys["subset"] = table[columns["subset"]].str.lower()
    if "speaker" in columns:  # a trial with none is its own
        keys["speaker"] = (speakers := table[columns["speaker"]]).mask(speakers.isin(["", "-"]), keys.trial)
    return _distinct(keys, table, columns)


def _unnamed_keys(table: pd.DataFrame) -> dict[str, Any]:
    """The columns of a key file without a header, by what they hold.

    In every ASVspoof file the speaker, if there is one, stands before the trial, and the attack before the label.
    """
    if table.shape[1] < 2:
        return {}
    spread, some = _spread(table), table.head(ROWS_TRIED)
    label = (_holding(spread, IS_BONAFIDE) or list(table))[-1]
    # Trials do not repeat. If speakers do not either, a wide file has them first, as ASVspoof's do.
    trial = max(range(label) or [1], key=lambda index: (some[index].nunique(), index == (label > 2)))
    columns = {"trial": trial, "label": label} | ({"speaker": 0} if trial == 1 and label else {})
    columns |= {"attack": label - 1} if label - 1 > trial else {}
    subsets = [index for index in _holding(spread, SUBSETS) if index > trial]
    return columns | ({"subset": subsets[-1]} if subsets else {})


def read_verifier(path: str | Path, subset: str = "all") -> VerifierErrors:
    """A speaker verifier's errors, from rows with target, nontarget or spoof, and last a score.

    ASVspoof 2021 keeps those words apart, in the `trial_metadata.txt` beside or above the scores. Only the trials
    of `subset` count, if the verifier's have subsets.
    """
    table = keys = _table(path, {}, "score")
    values = numbers(table[table.columns[-1]])
    places = [folder / "trial_metadata.txt" for folder in Path(path).absolute().parents[:2]]
    if not _holding(table, VERIFIER_KINDS) and (beside := next(filter(Path.is_file, places), None)):
        keys = read_table(beside, header=False, as_text=True)
        wanted, scored = (rows.iloc[:, 0] + " " + rows.iloc[:, 1] for rows in (keys, table))
        values = np.r_[values, np.nan][positions(wanted, scored)]
    if not (kinds := _holding(keys, VERIFIER_KINDS)):
        raise InputError(
            f"{path} has no column of target, nontarget and spoof; for ASVspoof 2021, leave it in its folder, "
            "below the verifier's trial_metadata.txt"
        )
    kind = _categories(keys[kinds[-1]], VERIFIER_KINDS, "target, nontarget or spoof")
    rows = pd.DataFrame({"kind": kind, "score": values})
    for name in _holding(keys, SUBSETS)[-1:]:
        rows, _ = choose_subset(rows.assign(subset=keys[name].str.lower()), subset)
    if (bad := rows.index[~np.isfinite(rows.score)]).size:
        raise InputError(f"{locate(keys, bad[0])}: this trial has no finite score in {path}")
    return verifier_errors(*(rows.score[rows.kind == index] for index in VERIFIER_KINDS.values()))


def _table(path: str | Path, layout: dict[str, Any], role: str) -> pd.DataFrame:
    """A table as text. Its first row is a header if it names the trial or the `role`, or has a word above scores."""
    read = partial(read_table, path, as_text=True, **layout)
    if layout.get("header") is not None:
        return read()
    try:
        table = read(header=None if role == "score" else False)
    except DoubtfulHeader:  # an odd first score is still a score
        table = read(header=False)
    is_named = any(_word(cell) in HEADINGS[role] + HEADINGS["trial"] for cell in table.iloc[0])
    return read(header=True) if is_named and not isinstance(table.columns[0], str) else table


def _word(cell: object) -> str:
    return re.sub(r"[\W_]", "", str(cell)).lower()


def _heading(table: pd.DataFrame, role: str) -> str | None:
    names = {_word(name): name for name in table.columns}
    return next((names[word] for word in HEADINGS[role] if word in names), None)


def _spread(table: pd.DataFrame) -> pd.DataFrame:
    """At most `ROWS_TRIED` rows, from all parts of a table."""
    return table.iloc[:: -(-len(table) // ROWS_TRIED)]


def _holding(table: pd.DataFrame, words: Collection[str]) -> list[Any]:
    """The columns that are mostly these words, the fullest last. A misspelt one is then named by its line."""
    counts = {name: column.value_counts() for name, column in _spread(table).items()}
    shares = {
        name: own[[_word(cell) in words for cell in own.index]].sum() / own.sum()
        for name, own in counts.items()
    }
    return sorted((name for name in shares if shares[name] > 0.5), key=shares.__getitem__)


def _categories(column: pd.Series, meanings: dict, expected: str) -> np.ndarray:
    codes, spellings = column.factorize()
    words: Sequence[str] = [_word(spelling) for spelling in spellings]
    for code, word in enumerate(words):
        if word not in meanings:
            place = locate(column, int(np.argmax(codes == code)))
            hint = "; corpora disagree on what 0 and 1 mean, so write the words" if word.isdigit() else ""
            raise InputError(f"{place}: the label {spellings[code]!r} is not {expected}{hint}")
    return np.array([meanings[word] for word in words])[codes]


def _distinct(rows: pd.DataFrame, table: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """`rows` with exact repeats dropped, and with `attrs["read"]` to say which `columns` of `table` they are."""
    if (unnamed := np.flatnonzero(rows.trial == "")).size:
        raise InputError(f"{locate(table, unnamed[0])}: the trial has no name")
    if not rows.trial.is_unique:
        rows = rows.drop_duplicates()
        if len(clashes := rows[rows.trial.duplicated()]):
            place = locate(table, clashes.index[0])
            raise InputError(f"{place}: trial {clashes.trial.iloc[0]!r} is listed again, with another value")
        rows = rows.reset_index(drop=True)
    shown = {name: repr(name) if isinstance(name, str) else str(name + 1) for name in table}
    used = ", ".join(f"{shown.pop(name)} as the {role}" for role, name in columns.items())
    unused = f"; not used: {', '.join(shown.values())}" if shown else ""
    repeats = (
        f" {len(table) - len(rows):,} row(s) repeat another, and count once."
        if len(rows) < len(table)
        else ""
    )
    rows.attrs = {"read": f"{how_read(table)} Columns: {used}{unused}.{repeats}"}
    return rows
