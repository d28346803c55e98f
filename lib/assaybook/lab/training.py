"""What every training loop needs: checkpoints that survive a kill, and exact resumption.

A loop that has both:

    with seeded(seed, "my-model"):
        model = Model()
        optimiser = torch.optim.AdamW(model.parameters())
        log = {"loss": []}
        parts = {"model": model, "optimiser": optimiser, "log": log}
        for step in resumable(steps, parts, checkpoint=path, settings={"seed": seed, "steps": steps}):
            ...

A part is anything with `state_dict` and `load_state_dict`, a NumPy generator, or a dict of JSON values and
tensors. A checkpoint is one safetensors file: the tensors, and everything else as JSON in its header.
"""

import json
import time
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError
from assaybook.base.files import replacing

FORMAT = "assaybook-checkpoint-1"


def resumable(
    steps: int,
    parts: Mapping[str, Any],
    *,
    checkpoint: Path | None,
    settings: Mapping[str, Any],
    every_seconds: float = 60.0,
) -> Iterator[int]:
    """Yield the steps of `range(steps)` that the run in `checkpoint` has not yet taken.

    `parts` and torch's global generators are restored first, and saved between steps and after the last one.
    `settings` (JSON values) identifies the run: another run's checkpoint is refused, not overwritten.
    A damaged checkpoint starts the run again. With `checkpoint=None` nothing is read or written.
    """
    steps = whole_number(steps, "steps", at_least=0)
    done = 0
    if checkpoint is not None and checkpoint.exists():
        try:
            done = load_checkpoint(checkpoint, parts, settings=settings)
        except SafetensorError:
            warnings.warn(f"{checkpoint} is damaged, so training starts again", stacklevel=2)
    if done > steps:
        raise InputError(f"{checkpoint} is at step {done}, past the {steps} that were asked for")
    saved = time.monotonic()
    for step in range(done, steps):
        yield step
        if checkpoint is not None and (step + 1 == steps or time.monotonic() - saved >= every_seconds):
            save_checkpoint(checkpoint, parts, step=step + 1, settings=settings)
            saved = time.monotonic()


def save_checkpoint(path: Path, parts: Mapping[str, Any], *, step: int, settings: Mapping[str, Any]) -> None:
    """Write the state of `parts` and of torch's global generators after `step` steps."""
    state = {
        "parts": {name: _state_of(part) for name, part in parts.items()},
        "cpu": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else [],
    }
    tensors: dict[str, torch.Tensor] = {}
    header = {"step": step, "settings": dict(settings), "state": _pack(state, tensors)}
    save_tensors(path, tensors, {FORMAT: json.dumps(header)})


def load_checkpoint(path: Path, parts: Mapping[str, Any], *, settings: Mapping[str, Any]) -> int:
    """Restore `parts` and torch's global generators in place, and return the number of steps taken."""
    with safe_open(path, framework="pt") as file:
        if FORMAT not in (file.metadata() or {}):
            raise InputError(f"{path} is not a checkpoint in the format {FORMAT}")
        header = json.loads(file.metadata()[FORMAT])
        stored, wanted = header["settings"], json.loads(json.dumps(dict(settings)))
        if changed := sorted(key for key in {*stored, *wanted} if stored.get(key) != wanted.get(key)):
            raise InputError(f"{path} belongs to a run with another {', '.join(changed)}")
        state = _unpack(header["state"], file)
    for name, part in parts.items():
        _restore(part, state["parts"][name])
    torch.set_rng_state(state["cpu"])
    torch.cuda.set_rng_state_all(state["cuda"][: torch.cuda.device_count()])
    return header["step"]


def save_tensors(
    path: Path, tensors: Mapping[str, torch.Tensor], metadata: dict[str, str] | None = None
) -> None:
    """Write a safetensors file so that a reader sees the old file or the new one, never a part."""
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(copies, metadata))


def _state_of(part: Any) -> Any:
    if isinstance(part, np.random.Generator):
        return part.bit_generator.state
    return part if isinstance(part, dict) else part.state_dict()


def _restore(part: Any, state: Any) -> None:
    if isinstance(part, np.random.Generator):
        part.bit_generator.state = state
    elif isinstance(part, dict):
        part.clear()
        part.update(state)
    else:
        part.load_state_dict(state)


def _pack(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    """`value` as JSON that keeps tuples and integer keys, with its tensors moved to `tensors`."""
    if isinstance(value, torch.Tensor):
        name = str(len(tensors))
        tensors[name] = value
        return {"tensor": name}
    if isinstance(value, dict):
        return {"dict": [[key, _pack(item, tensors)] for key, item in value.items()]}
    if isinstance(value, tuple | list):
        return {"tuple" if isinstance(value, tuple) else "list": [_pack(item, tensors) for item in value]}
    return value.item() if isinstance(value, np.generic) else value


def _unpack(value: Any, file: Any) -> Any:
    match value:
        case {"tensor": name}:
            # A view would hold the file open, and Windows cannot replace an open file.
            return file.get_tensor(name).clone()
        case {"dict": pairs}:
            return {key: _unpack(item, file) for key, item in pairs}
        case {"tuple": items}:
            return tuple(_unpack(item, file) for item in items)
        case {"list": items}:
            return [_unpack(item, file) for item in items]
    return value
