"""Labelled speech on disk, laid out as the public corpora are distributed.

A corpus is a folder. Its key files and audio are found at any depth, so archives may be unpacked side by side.
"""

import os
import re
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pandas as pd

from assaybook.antispoof.matching import as_paths, choose_subset
from assaybook.antispoof.trials import NO_ATTACK, read_keys
from assaybook.base.audio import SOUNDS
from assaybook.base.errors import InputError
from assaybook.base.files import walk

# The name of each key file's set. Empty names depend on the file; see `_set_name`.
KEY_FILES = {
    "*/ASVspoof2019.LA.cm.train.trn.txt": "train",
    "*/ASVspoof2019.LA.cm.dev.trl.txt": "dev",
    "*/ASVspoof2019.LA.cm.eval.trl.txt": "19LA",
    "*/CM/trial_metadata.txt": "",
    "*/ASVspoof5.train.tsv": "train",
    "*/ASVspoof5.dev.track_1.tsv": "dev",
    "*/ASVspoof5.eval.track_1.tsv": "ASVspoof5",
    "*/release_in_the_wild/meta.csv": "In-the-Wild",
    "*/meta.csv": "",
}


def read_corpus(folder: str | Path) -> dict[str, pd.DataFrame]:
    """Find the labelled sets of speech in a folder, laid out as the public corpora are distributed.

    ASVspoof 2019 LA gives `train`, `dev` and `19LA`; ASVspoof 5 `train`, `dev` and `ASVspoof5`; ASVspoof 2021 the
    `eval` subsets as `21LA` and `21DF`; WaveFake with LJSpeech `WaveFake`; and In-the-Wild `In-the-Wild`. Any other
    folder with a `meta.csv` of files and labels is a set under the folder's name. A key file with none of its audio
    is passed over; one with only some of it is an error. Taught in :doc:`/notebooks/antispoof/corpus`.

    Parameters
    ----------
    folder
        The corpus. Key files and audio may lie at any depth.

    Returns
    -------
    dict
        For each set's name, a table with a row a clip and the columns `trial`, `bonafide`, `attack` and `path`.
    """
    root = Path(folder).absolute()
    if not root.is_dir():
        raise InputError(f"{folder}: no such folder")
    audio, key_files = _contents(root)
    sets: dict[str, pd.DataFrame] = {}
    for file, name in key_files:
        keys = read_keys(file)
        if file.name == "meta.csv" and "subset" in keys and keys["subset"].nunique() > 1:
            raise InputError(f"{file} lists several subsets; give each a folder with a meta.csv of its own")
        keys = choose_subset(keys)[0]
        paths = _paths(file, keys.trial, audio)
        if paths.isna().all():
            continue
        if paths.isna().any():
            example = keys.trial[paths.isna()].iloc[0]
            raise InputError(f"{file}: {paths.isna().sum():,} trial(s) have no audio, such as {example!r}")
        name = name or _set_name(file, keys)
        if name in sets:
            raise InputError(f"{folder} holds two sets called {name!r}; give each corpus a folder of its own")
        sets[name] = keys.assign(path=paths)[["trial", "bonafide", "attack", "path"]].reset_index(drop=True)
    if len(wavefake := _wavefake(root, audio)):
        sets["WaveFake"] = wavefake
    if not sets:
        raise InputError(
            f"{folder} holds no ASVspoof key file or meta.csv with its audio, and no WaveFake folder"
        )
    return sets


def _contents(root: Path) -> tuple[pd.DataFrame, list[tuple[Path, str]]]:
    """Every audio file, as its `folder`, bare `name` and `path`, and every key file with its set's name."""
    audio, key_files, suffixes = [], [], tuple(SOUNDS)
    for folder, file in walk(root):
        if file.lower().endswith(suffixes):
            audio.append((folder, file.rpartition(".")[0], f"{folder}{os.sep}{file}"))
            continue
        path = Path(folder, file)
        names = [name for pattern, name in KEY_FILES.items() if fnmatch(path.as_posix(), pattern)]
        key_files += [(path, name) for name in names[:1]]
    return pd.DataFrame(audio, columns=["folder", "name", "path"], dtype="string"), key_files


def _paths(key_file: Path, trials: pd.Series, audio: pd.DataFrame) -> pd.Series:
    """Each trial's audio, or NA. The files of a `meta.csv` are in its folder or below."""
    direct = pd.Series(None, trials.index, "string")
    if key_file.name == "meta.csv":
        beside = (key_file.parent / trial.replace("\\", "/") for trial in trials)
        direct[:] = [str(path) if path.is_file() else None for path in beside]
        if direct.notna().all():
            return direct
        audio = audio[audio.path.str.startswith(f"{key_file.parent}{os.sep}")]
    written = as_paths(trials)
    names, audio = (
        written.str.replace("^.*/", "", regex=True),
        audio.assign(name=audio.name.str.normalize("NFC")),
    )
    audio = audio[audio.name.isin(names)]
    if len(twice := audio[audio.name.duplicated()]):
        raise InputError(
            f"{key_file}: {twice.name.iloc[0]!r} matches several files, such as {twice.path.iloc[0]}"
        )
    by_name = names.map(audio.set_index("name").path).astype("string")
    # dev/u0 is not eval/u0: a file in a subfolder must be in the one that its key names, if it names one.
    for row in np.flatnonzero(written.str.contains("/") & by_name.notna()):
        folder = Path(by_name.iloc[row]).parent
        if folder != key_file.parent and folder.name != written.iloc[row].split("/")[-2]:
            by_name.iloc[row] = pd.NA
    return direct.fillna(by_name.mask(names.duplicated(keep=False)))


def _set_name(key_file: Path, keys: pd.DataFrame) -> str:
    return key_file.parent.name if key_file.name == "meta.csv" else f"21{keys.trial.iloc[0][:2]}"


def _wavefake(root: Path, audio: pd.DataFrame) -> pd.DataFrame:
    """LJSpeech against every `ljspeech_<vocoder>` folder. The Japanese and text-to-speech folders are left out."""
    folders = {folder: Path(folder).name for folder in audio.folder.unique()}
    clips = audio[audio.name.str.match(r"LJ\d{3}-\d{4}")]
    vocoders = {folder: name[9:] for folder, name in folders.items() if re.match("ljspeech_", name)}
    fake = clips[clips.folder.isin(vocoders)]
    real = clips[clips.folder.map(folders) == "wavs"]
    if len(fake) and not len(real):
        raise InputError(
            f"{root}: WaveFake has only fakes; put LJSpeech-1.1, with its wavs folder, beside them"
        )
    clips = pd.concat([real, fake] if len(fake) else [fake], ignore_index=True)
    return pd.DataFrame(
        {
            "trial": [
                f"{folders[folder]}/{name}" for folder, name in zip(clips.folder, clips.name, strict=True)
            ],
            "bonafide": ~clips.folder.isin(vocoders),
            "attack": [vocoders.get(folder, NO_ATTACK) for folder in clips.folder],
            "path": clips.path,
        }
    )
