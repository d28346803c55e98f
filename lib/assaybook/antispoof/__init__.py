"""Telling real speech from spoofs: metrics, graph-attention models, and scoring of recordings.

A higher score means bona fide. Names are imported on first use, so the metrics never load torch.
"""

lazy from assaybook.antispoof.attacks import vocode
lazy from assaybook.antispoof.attention import BRANCHES, GraphAttention
lazy from assaybook.antispoof.back_end import CLASSES, AMSoftmax, BackEnd
lazy from assaybook.antispoof.checkpoints import load, load_detector, save_detector
lazy from assaybook.antispoof.clips import CLIP_SAMPLES, SAMPLE_RATE, read_clips, windows
lazy from assaybook.antispoof.comparison import compare
lazy from assaybook.antispoof.corpora import read_corpus
lazy from assaybook.antispoof.countermeasure import Countermeasure
lazy from assaybook.antispoof.detection import Detection, Detector
lazy from assaybook.antispoof.evaluation import Evaluation, evaluate
lazy from assaybook.antispoof.metrics import (
    DetCurve,
    EqualErrorRate,
    PolarityWarning,
    VerifierErrors,
    actual_dcf,
    cllr,
    det_curve,
    eer,
    verifier_errors,
)
lazy from assaybook.antispoof.raw import RawAasist
lazy from assaybook.antispoof.shortcuts import finish_clips, nuisance_features
lazy from assaybook.antispoof.training import rate_factor
lazy from assaybook.antispoof.trials import read_keys, read_scores
lazy from assaybook.antispoof.wav2vec import Wav2VecFrontEnd

__all__ = [
    "BRANCHES",
    "CLASSES",
    "CLIP_SAMPLES",
    "SAMPLE_RATE",
    "AMSoftmax",
    "BackEnd",
    "Countermeasure",
    "DetCurve",
    "Detection",
    "Detector",
    "EqualErrorRate",
    "Evaluation",
    "GraphAttention",
    "PolarityWarning",
    "RawAasist",
    "VerifierErrors",
    "Wav2VecFrontEnd",
    "actual_dcf",
    "cllr",
    "compare",
    "det_curve",
    "eer",
    "evaluate",
    "finish_clips",
    "load",
    "load_detector",
    "nuisance_features",
    "rate_factor",
    "read_clips",
    "read_corpus",
    "read_keys",
    "read_scores",
    "save_detector",
    "verifier_errors",
    "vocode",
    "windows",
]
