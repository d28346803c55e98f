"""Conditional diffusion models: one to fit to a table, and exact tools that measure how well they learn.

Data are x, conditions are y, and time 0 is the data. A *score* is a function `score(x, y, t)`: given rows of x
and of y and one time, it returns the gradient in x of the noised data's log density, shaped like x. Everything
runs on the CPU. Each name loads its module on first use, so the exact tools never import torch, and `fit` never
imports numba.
"""

lazy from assaybook.diffusion.boosting import boosted_quantiles
lazy from assaybook.diffusion.estimators import fit_estimator
lazy from assaybook.diffusion.losses import score_loss
lazy from assaybook.diffusion.model import MIN_ROWS, Model, fit, load
lazy from assaybook.diffusion.neural import train_score
lazy from assaybook.diffusion.process import Grid, add_noise, scales
lazy from assaybook.diffusion.propagation import Density, Divergence, divergence, excess_loss, flow, propagate
lazy from assaybook.diffusion.samplers import gaussian_output, reverse_steps, sample
lazy from assaybook.diffusion.scoring import crps, quantile_crps, quantile_ranks, ranks
lazy from assaybook.diffusion.sieve import choose_size, fit_sieve, validation_curve
lazy from assaybook.diffusion.targets import Counts, Target

__all__ = [
    "MIN_ROWS",
    "Counts",
    "Density",
    "Divergence",
    "Grid",
    "Model",
    "Target",
    "add_noise",
    "boosted_quantiles",
    "choose_size",
    "crps",
    "divergence",
    "excess_loss",
    "fit",
    "fit_estimator",
    "fit_sieve",
    "flow",
    "gaussian_output",
    "load",
    "propagate",
    "quantile_crps",
    "quantile_ranks",
    "ranks",
    "reverse_steps",
    "sample",
    "scales",
    "score_loss",
    "train_score",
    "validation_curve",
]
