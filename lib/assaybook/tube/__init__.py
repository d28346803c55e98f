"""Exact and two-sided likelihoods for masked diffusion language models (TUBE, Ivanov et al. 2026).

Wrap a denoiser in `MaskedModel`, or `load` a checkpoint; then ask for the `exact` log-likelihood, for `bounds`
on it, or `evaluate` a whole text. `notebooks/tube/tangent_bound.ipynb` explains the bound.
"""

from assaybook.tube import adapters, recursion
from assaybook.tube.adapters import load
from assaybook.tube.estimators import cubo, elbo, elbo_k, is_vg_b, tangent, tvo, upper_bound
from assaybook.tube.likelihood import KINDS, Bounds, bounds, exact, log_weights, table
from assaybook.tube.markov import markov_chain
from assaybook.tube.models import BlockModel, DoubledModel, MaskedModel
from assaybook.tube.network import BlockTransformer, Shape
from assaybook.tube.orders import weights_from_table
from assaybook.tube.report import Report, Score, evaluate, summarise
from assaybook.tube.sampling import sample
from assaybook.tube.text import spell, tokenize
from assaybook.tube.text_files import read_text

__all__ = [
    "KINDS",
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
