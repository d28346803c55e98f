"""State dicts, read as tensors only, in PyTorch's present format and in that from before version 1.6.

`torch.load` does not read the older format with `weights_only`, and without it a file may run code. Such a file is
three pickles of header, a pickle of the tensors' layouts, a pickle of their storages' keys, and then each storage's
length and numbers.
"""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO

import torch

from assaybook.base.errors import InputError

_NUMBER_TYPES = {"FloatStorage": torch.float32, "LongStorage": torch.int64}


def read_state_dict(path: Path) -> dict[str, torch.Tensor]:
    """The tensors of a file that `torch.save(model.state_dict(), path)` wrote."""
    if zipfile.is_zipfile(path):
        return torch.load(path, map_location="cpu", weights_only=True)
    storages: dict[str, torch.Tensor] = {}
    with path.open("rb") as file:
        *_header, tensors, keys = [_TensorsOnly(file, storages).load() for _ in range(5)]
        for key in keys:
            file.read(8)  # its length, which the layouts gave too
            numbers = storages[key].numpy()
            if file.readinto(numbers.data) != numbers.nbytes:
                raise InputError(f"{path} is cut short")
    return dict(tensors)


class _TensorsOnly(pickle.Unpickler):
    """Builds dictionaries, and tensors as views of empty `storages`. It refuses every other class and function."""

    def __init__(self, file: BinaryIO, storages: dict[str, torch.Tensor]) -> None:
        super().__init__(file)
        self._file_name, self._storages = file.name, storages

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in _NUMBER_TYPES:
            return _NUMBER_TYPES[name]
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: storage.as_strided(shape, strides, offset)
        raise InputError(f"{self._file_name} holds {module}.{name}, and only tensors are ever loaded")

    def persistent_load(self, pid: tuple) -> torch.Tensor:
        _, number_type, key, _device, length, *_ = pid
        return self._storages.setdefault(key, torch.empty(length, dtype=number_type))
