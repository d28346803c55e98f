"""Which keys are scored, and which score belongs to each."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from assaybook.base.audio import SOUNDS
from assaybook.base.errors import InputError, unknown

_SUFFIX = r"(?i)\.(" + "|".join(suffix[1:] for suffix in sorted(SOUNDS)) + ")$"


def choose_subset(keys: pd.DataFrame, subset: str | None = None) -> tuple[pd.DataFrame, str]:
    """The rows of one subset, and its name. The default is the only one there is, or else `eval`."""
    names = list(keys["subset"].unique()) if "subset" in keys else []
    if subset is None:
        if len(names) > 1 and "eval" not in names:
            raise InputError(
                f"the keys have the subsets {', '.join(map(repr, names))}; set subset to one of them"
            )
        subset = "eval" if len(names) > 1 else names[0] if names else "all"
    if (subset := subset.lower()) == "all":
        return keys, subset
    if subset not in names:
        raise unknown("subset", subset, names)
    return keys[keys["subset"] == subset], subset


def rows_for(keyed: pd.Series, scored: pd.Series, *, needed: pd.Index, ignore_others: bool) -> np.ndarray:
    """Where in `scored` each `needed` row of `keyed` is. Every scored name must have a key, unless `ignore_others`.

    Names match as written or, failing that, as paths without an audio suffix, one of which ends with the other.
    """
    rows = positions(keyed, scored)
    if (rows[needed] < 0).any():
        rows = _by_path(as_paths(keyed), as_paths(scored))
    if (missing := needed[rows[needed] < 0]).size:
        raise InputError(
            f"{missing.size:,} of the {len(needed):,} keyed trials have no score, such as "
            f"{keyed.iloc[missing[0]]!r}; the first trial in the score file is {scored.iloc[0]!r}"
        )
    spare = np.flatnonzero(np.bincount(rows[rows >= 0], minlength=len(scored)) == 0)
    if spare.size and not ignore_others:
        raise InputError(
            f"{spare.size:,} of the {len(scored):,} scores have no key, such as {scored.iloc[spare[0]]!r}. If the keys "
            "are meant to cover only some of them, set unkeyed to 'ignore'"
        )
    return rows[needed]


def as_paths(trials: pd.Series) -> pd.Series:
    """Trial names with forward slashes, no leading `./`, no audio suffix, and accents spelt one way."""
    paths = trials.str.replace("\\", "/").str.replace(r"^(\.?/)+", "", regex=True)
    return paths.str.replace(_SUFFIX, "", regex=True).str.normalize("NFC")


def positions(wanted: pd.Series, names: pd.Series) -> np.ndarray:
    """Where each wanted name is in `names`, or -1."""
    return np.array(pc.index_in(pa.array(wanted), pa.array(names)).fill_null(-1))


def _by_path(keyed: pd.Series, scored: pd.Series) -> np.ndarray:
    """The longest match of a whole path with the end of another. Where two trials share it, neither has one."""
    rows = np.full(len(keyed), -1)
    for depth in range(1 + max(names.str.count("/").max() for names in (keyed, scored))):
        for wanted, names in ((keyed, _tails(scored, depth)), (_tails(keyed, depth), scored)):
            wanted = wanted.mask((rows >= 0), "")
            names = names.mask(np.isin(np.arange(len(names)), rows), "")
            found = positions(wanted, names.mask(names.duplicated(keep=False), ""))
            rows = np.where((wanted != "") & ~wanted.duplicated(keep=False), found, rows)
        if rows.min() >= 0:
            break
    return rows


def _tails(paths: pd.Series, folders: int) -> pd.Series:
    return paths.str.replace(f"^([^/]*/){{{folders}}}", "", regex=True) if folders else paths
