"""Detectors on disk: ours as one safetensors file, and the published AASIST weights."""

import json
from collections.abc import Iterable
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from assaybook.antispoof.attention import BRANCHES, ordered_branches
from assaybook.antispoof.countermeasure import Countermeasure
from assaybook.antispoof.own_branches import Branch, branch_name
from assaybook.antispoof.published import load_published
from assaybook.base.devices import choose_device
from assaybook.base.errors import InputError
from assaybook.base.files import replacing
lazy from assaybook.antispoof.detection import Detector

FORMAT = "assaybook-antispoof-detector-1"
SETTINGS = ("clip_samples", "threshold", "threshold_source")


def save_detector(detector: Detector, path: str | Path) -> None:
    """Write a trained detector, with its design and threshold, whole or not at all.

    `detector.save(path)` is the same function, and `load` reads the file. The frozen encoder and any branch of your
    own are named in it, and not copied. Taught in :doc:`/notebooks/antispoof/detect`.

    Parameters
    ----------
    detector
        A `Detector` whose model is a `Countermeasure`.
    path
        The file, which must end in `.safetensors`.
    """
    model, path = detector.model, Path(path)
    if not isinstance(model, Countermeasure):
        raise InputError(f"only a Countermeasure can be saved, not a {type(model).__name__}")
    if path.suffix != ".safetensors":
        raise InputError(f"{path} must end in .safetensors")
    header = {"design": model.design, "encoder": model.front_end.fingerprint}
    header |= {name: getattr(detector, name) for name in SETTINGS}
    with replacing(path) as scratch:
        save_file(model.trained_state(), scratch, {FORMAT: json.dumps(header)})


def load(
    path: str | Path,
    *,
    device: str | torch.device | None = None,
    front_end: str | Path | None = None,
    branches: Iterable[Branch] = (),
) -> Detector:
    """Read a detector from a file. No code in the file runs.

    `load_detector` is the same function. Taught in :doc:`/notebooks/antispoof/detect`.

    Parameters
    ----------
    path
        A `.pth` file of AASIST or AASIST-L weights, or a `.safetensors` file that `Detector.save` wrote.
    device
        Where the model computes, such as `cpu` or `cuda`. None or `auto` is a CUDA GPU if there is one.
    front_end
        Where the encoder of a saved detector is now, if it has moved.
    branches
        The functions or classes of your own branches, if the detector was trained with any.

    Returns
    -------
    Detector
        The detector. Published weights have no threshold.
    """
    path, place = Path(path), choose_device(device)
    if not path.is_file():
        raise InputError(f"{path}: no such checkpoint file")
    if path.suffix != ".safetensors":
        return Detector(load_published(path).to(place))
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            state = {name: file.get_tensor(name).clone() for name in list(file.keys())}
    except SafetensorError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    if FORMAT not in metadata:
        raise InputError(f"{path} is not a detector in the format {FORMAT}")
    header = json.loads(metadata[FORMAT])
    design = header["design"] | ({} if front_end is None else {"front_end": front_end})
    design["branches"] = _with_own_code(design["branches"], branches, path)
    with torch.random.fork_rng(devices=[]):
        model = Countermeasure(**design)
    if model.front_end.fingerprint != header["encoder"]:
        raise InputError(f"{path} was trained on other encoder weights than those in {design['front_end']}")
    model.load_trained_state(state)
    if header["threshold_source"].endswith("not calibrated"):  # the 0 that 0.2.0 stored in place of none
        header["threshold"] = None
    return Detector(model.to(place).eval(), *(header[name] for name in SETTINGS))


load_detector = load


def _with_own_code(names: list[str], given: Iterable[Branch], path: Path) -> list[Branch]:
    """The branches of a saved detector. Its file names the user's own, and holds no code."""
    known: dict[str, Branch] = {name: name for name in BRANCHES}
    known |= {branch_name(branch): branch for branch in ordered_branches(given)}
    for name in names:
        if name not in known:
            raise InputError(
                f"{path} was trained with your own branch {name!r}; use antispoof.load(path, branches=[{name}])"
            )
    return [known[name] for name in names]
