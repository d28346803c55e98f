"""Exact and two-sided likelihoods for masked diffusion language models (TUBE, Ivanov et al. 2026).

Wrap a denoiser in `MaskedModel`, or `load` a checkpoint; then ask for the `exact` log-likelihood, for `bounds`
on it, or `evaluate` a whole text. :doc:`/notebooks/tube/tangent_bound` explains the bound.
"""

from assaybook.tube import recursion
from assaybook.tube.estimators import (
    ESTIMATORS,
    SPLITS,
    cubo,
    elbo,
    elbo_k,
    is_vg_b,
    tangent,
    tvo,
    upper_bound,
)
from assaybook.tube.orders import weights_from_table
from assaybook.tube.text import spell, tokenize
from assaybook.tube.text_files import read_text
lazy from assaybook.tube import adapters
lazy from assaybook.tube.adapters import load
lazy from assaybook.tube.likelihood import KINDS, Bounds, bounds, exact, log_weights, table
lazy from assaybook.tube.markov import markov_chain
lazy from assaybook.tube.models import BlockModel, DoubledModel, MaskedModel
lazy from assaybook.tube.network import BlockTransformer, Shape
lazy from assaybook.tube.report import Report, Score, evaluate, summarise
lazy from assaybook.tube.sampling import sample
lazy from assaybook.tube.training import masked_loss

__all__ = [
    "ESTIMATORS",
    "KINDS",
    "SPLITS",
    "BlockModel",
    "BlockTransformer",
    "Bounds",
    "DoubledModel",
    "MaskedModel",
    "Report",
    "Score",
    "Shape",
    "adapters",
    "bounds",
    "cubo",
    "elbo",
    "elbo_k",
    "evaluate",
    "exact",
    "is_vg_b",
    "load",
    "log_weights",
    "markov_chain",
    "masked_loss",
    "read_text",
    "recursion",
    "sample",
    "spell",
    "summarise",
    "table",
    "tangent",
    "tokenize",
    "tvo",
    "upper_bound",
    "weights_from_table",
]
