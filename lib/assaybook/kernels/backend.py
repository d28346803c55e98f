"""Where the pairwise work runs: NumPy on the CPU, torch on a GPU. Callers use what both spell alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from assaybook.base.devices import choose_device
from assaybook.base.errors import InputError


@dataclass(frozen=True)
class Backend:
    """An array library, `xp`, with a device."""

    xp: Any = np
    device: Any = "cpu"

    @classmethod
    def chosen(cls, device: Any, *inputs: Any) -> Backend:
        """The backend for `device`; for None, the GPU that holds one of `inputs`, or else the CPU."""
        if device is None:
            device = next((array.device for array in inputs if getattr(array, "is_cuda", False)), "cpu")
        if str(device) == "cpu":  # decided without loading torch
            return cls()
        device = choose_device(device)
        if device.type == "cpu":
            return cls()
        if device.type != "cuda":
            raise InputError(
                f"device must be 'cpu' or a CUDA device, not {str(device)!r}; the tests need float64"
            )
        import torch

        return cls(torch, device)

    @property
    def on_gpu(self) -> bool:
        return str(self.device) != "cpu"

    @property
    def has_true_float32(self) -> bool:
        """False if the user has let float32 products round to fewer bits, as training code often does."""
        if not self.on_gpu:
            return True
        probe = self.array(np.full((256, 256), 1 + 2**-20, np.float32))
        product = probe @ self.array(np.eye(256, dtype=np.float32))
        return bool((product == probe).all())

    def array(self, values: Any) -> Any:
        if self.xp is np:
            return np.asarray(values)
        return self.xp.asarray(np.require(values, requirements="W"), device=self.device)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        return self.xp.empty(shape, dtype=getattr(self.xp, dtype), device=self.device)

    def zeros(self, shape: tuple[int, ...], dtype: str = "float64") -> Any:
        return self.xp.zeros(shape, dtype=getattr(self.xp, dtype), device=self.device)

    def numpy(self, values: Any) -> np.ndarray:
        return np.asarray(values if self.xp is np else values.cpu())

    def manhattan(self, a: Any, b: Any) -> Any:
        if self.xp is not np:
            return self.xp.cdist(a, b, p=1)
        from assaybook.kernels.compiled import manhattan

        return manhattan(a, b)
