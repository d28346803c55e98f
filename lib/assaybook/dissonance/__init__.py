"""The Dissonance Spectrum of Wang et al. (2026): where in time and pitch partials stand in complex ratios.

Maps are (..., bins, frames), with the lowest bin first. Pitches are MIDI numbers. `analyze` takes a recording
the whole way; `cqt`, `preprocess` and `spectrum` are its steps, and like `features` they also take batches
and torch tensors. `attach` adds the paper's branch to a torch model; torch is imported when it is first used.
"""

from assaybook.dissonance.analysis import analyze, analyze_each
from assaybook.dissonance.conditions import BranchInput, Maps, random_kernel
from assaybook.dissonance.constant_q import cqt
from assaybook.dissonance.kernel import kernel_values, relation_kernel, relation_ratios
from assaybook.dissonance.midi import read_midi, render
from assaybook.dissonance.model_inputs import FeatureCache, Features, features
from assaybook.dissonance.notes import interval_name, note_name
from assaybook.dissonance.peaks import preprocess
from assaybook.dissonance.plots import draw_map
from assaybook.dissonance.relations import recent_mean, spectrum
from assaybook.dissonance.result import Analysis, Moment, Pair
from assaybook.dissonance.roughness import roughness
from assaybook.dissonance.settings import CONTROLLED, DOWNSTREAM, Settings
from assaybook.dissonance.synth import TIMBRES, Timbre, synthesize
lazy from assaybook.dissonance.adapter import GatedAdapter, SpectrumEncoder
lazy from assaybook.dissonance.branch import Branch, attach, load
lazy from assaybook.dissonance.module import Transform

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
    "Transform",
    "analyze",
    "analyze_each",
    "attach",
    "cqt",
    "draw_map",
    "features",
    "interval_name",
    "kernel_values",
    "load",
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
