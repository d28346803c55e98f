"""The Dissonance Spectrum of Wang et al. (2026): where in time and pitch partials stand in complex ratios.

Maps are (..., bins, frames), with the lowest bin first. Pitches are MIDI numbers. `analyze` takes a recording
the whole way; `cqt`, `preprocess` and `spectrum` are its steps, and like `features` they also take batches
and torch tensors. `attach` adds the paper's branch to a torch model; torch is imported when it is first used.
"""

from importlib import import_module
from typing import Any

from assaybook.dissonance.analysis import analyze, analyze_each
from assaybook.dissonance.conditions import BranchInput, Maps, random_kernel
from assaybook.dissonance.constant_q import cqt
from assaybook.dissonance.kernel import relation_kernel, relation_ratios
from assaybook.dissonance.midi import read_midi, render
from assaybook.dissonance.notes import interval_name, note_name
from assaybook.dissonance.peaks import preprocess
from assaybook.dissonance.plots import draw_map
from assaybook.dissonance.relations import recent_mean, spectrum
from assaybook.dissonance.result import Analysis, Moment, Pair
from assaybook.dissonance.roughness import roughness
from assaybook.dissonance.settings import CONTROLLED, DOWNSTREAM, Settings
from assaybook.dissonance.synth import TIMBRES, Timbre, synthesize
from assaybook.dissonance.training import FeatureCache, Features, features

_WITH_TORCH = {
    "Branch": "branch",
    "GatedAdapter": "adapter",
    "SpectrumEncoder": "adapter",
    "attach": "branch",
}

__all__ = [
    "CONTROLLED",
    "DOWNSTREAM",
    "TIMBRES",
    "Analysis",
    "Branch",
    "BranchInput",
    "FeatureCache",
    "Features",
    "GatedAdapter",
    "Maps",
    "Moment",
    "Pair",
    "Settings",
    "SpectrumEncoder",
    "Timbre",
    "analyze",
    "analyze_each",
    "attach",
    "cqt",
    "draw_map",
    "features",
    "interval_name",
    "note_name",
    "preprocess",
    "random_kernel",
    "read_midi",
    "recent_mean",
    "relation_kernel",
    "relation_ratios",
    "render",
    "roughness",
    "spectrum",
    "synthesize",
]


def __getattr__(name: str) -> Any:
    if name not in _WITH_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_WITH_TORCH[name]}"), name)
