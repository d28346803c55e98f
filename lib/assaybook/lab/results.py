"""A run's numbers as JSON, and their comparison with the stored ones."""

import dataclasses
import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from assaybook.base.errors import InputError

FORMAT = 1
DIGITS = 8


def plain(value: Any) -> Any:
    """Tables, arrays and result objects as strict JSON: NaN becomes null, and infinity a string."""
    if hasattr(value, "reset_index"):
        unlabelled = value.index.name is None and value.index.dtype.kind == "i"
        table = value.reset_index(drop=unlabelled, allow_duplicates=True)
        value = dict(table.items()) if table.ndim == 2 else table.to_numpy()
        if isinstance(value, dict):
            value = {
                name: column.astype(object).where(column.notna()).tolist() for name, column in value.items()
            }
    elif dataclasses.is_dataclass(value):
        value = vars(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, float):
        return float(f"{value:.{DIGITS}g}")
    return value if value is None or isinstance(value, bool | int) else str(value)


def dumps(results: Mapping[str, Any]) -> str:
    """JSON with a line for each value and claim, so that a change is easy to find."""

    def lines(item: Any, depth: int) -> str:
        if not (isinstance(item, Mapping) and item and depth < 2):
            return json.dumps(item, ensure_ascii=False, allow_nan=False)
        pad = " " * (depth + 1)
        body = ",\n".join(f"{pad}{json.dumps(name)}: {lines(part, depth + 1)}" for name, part in item.items())
        return f"{{\n{body}\n{pad[1:]}}}"

    return lines(results, 0) + "\n"


def load(path: Path) -> dict[str, Any]:
    """A run's `results.json`, or the values stored beside a notebook."""
    try:
        stored = json.loads(path.read_bytes())
        version = stored["format"]
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} does not hold a run's results") from None
    if version != FORMAT:
        raise InputError(f"{path} has format {version}; this assaybook reads {FORMAT}")
    return stored


def differences(stored: Mapping[str, Any], fresh: Mapping[str, Any]) -> list[str]:
    """Where `fresh` leaves the stored values and verdicts by more than each one's stored tolerance."""
    found = []
    for section in ("values", "claims"):
        old, new = stored[section], fresh[section]
        found += [f"{name}: in only one of the two runs" for name in sorted(old.keys() ^ new.keys())]
        for name in old:
            if name in new and (tolerance := old[name]["tolerance"]):
                for part in old[name].keys() & {"value", "interval", "also", "verdict"}:
                    found += _mismatches(old[name][part], new[name][part], f"{name}.{part}", **tolerance)
    return found


def _mismatches(old: Any, new: Any, where: str, rtol: float, atol: float) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        for name in old:
            yield from _mismatches(old[name], new[name], f"{where}.{name}", rtol, atol)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            yield from _mismatches(before, after, f"{where}[{index}]", rtol, atol)
    else:
        numbers = isinstance(old, int | float) and isinstance(new, int | float)
        if abs(new - old) > atol + rtol * abs(old) if numbers else old != new:
            yield f"{where}: stored {old!r:.80}, now {new!r:.80}"
