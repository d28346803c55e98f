"""Detectors on disk: ours as one safetensors file, and the published AASIST weights."""

import json
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from assaybook.antispoof.countermeasure import Countermeasure
from assaybook.antispoof.detection import Detector
from assaybook.antispoof.published import load_published
from assaybook.base.devices import choose_device
from assaybook.base.errors import InputError
from assaybook.base.files import replacing

FORMAT = "assaybook-antispoof-detector-1"
SETTINGS = ("clip_samples", "threshold", "threshold_source")


def save_detector(detector: Detector, path: str | Path) -> None:
    """Write a trained `Countermeasure` with its design and threshold. The frozen encoder is named, not copied."""
    model, path = detector.model, Path(path)
    if not isinstance(model, Countermeasure):
        raise InputError(f"only a Countermeasure can be saved, not a {type(model).__name__}")
    if path.suffix != ".safetensors":
        raise InputError(f"{path} must end in .safetensors")
    header = {"design": model.design, "encoder": model.front_end.fingerprint}
    header |= {name: getattr(detector, name) for name in SETTINGS}
    with replacing(path) as scratch:
        save_file(model.trained_state(), scratch, {FORMAT: json.dumps(header)})


def load_detector(
    checkpoint: str | Path, *, device: str | None = None, front_end: str | Path | None = None
) -> Detector:
    """A detector from AASIST or AASIST-L weights (`.pth`), or from a file that `save_detector` wrote.

    `device` is a CUDA GPU by default, if there is one. `front_end` says where the encoder of a saved detector
    is now, if it has moved.
    """
    path, place = Path(checkpoint), choose_device(device)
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
    with torch.random.fork_rng(devices=[]):
        model = Countermeasure(**design)
    if model.front_end.fingerprint != header["encoder"]:
        raise InputError(f"{path} was trained on other encoder weights than those in {design['front_end']}")
    model.load_trained_state(state)
    if header["threshold_source"].endswith("not calibrated"):  # the 0 that 0.2.0 stored in place of none
        header["threshold"] = None
    return Detector(model.to(place).eval(), *(header[name] for name in SETTINGS))
