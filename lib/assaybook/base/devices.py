"""The choice of the torch device."""

lazy import torch

from assaybook.base.errors import InputError


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The device called `name`; for None or "auto", a CUDA GPU if there is one and else the CPU.

    Apple's "mps" has no float64, so it is used only when named.
    """
    if name is None or name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    present = ["cpu"]
    if torch.cuda.is_available():
        present += ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.backends.mps.is_available():
        present.append("mps")
    if str(name) not in present:
        raise InputError(f"device {str(name)!r} is not available; this machine has {', '.join(present)}")
    return torch.device(name)
