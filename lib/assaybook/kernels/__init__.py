"""Kernel distances between sets of embeddings, and exact tests of whether two sets differ.

A set has one row per sample, and may be a NumPy array, a torch tensor, a data frame or nested lists. Bad input raises
an `InputError`, which is a `ValueError`. See :doc:`/book/manual/kernels`.
"""

from assaybook.kernels.aggregated import AggregatedResult, mmd_fuse, mmdagg
from assaybook.kernels.families import (
    KERNELS,
    Cubic,
    Gaussian,
    Kernel,
    L1Exponential,
    L2Exponential,
    Matern,
    RationalQuadratic,
)
from assaybook.kernels.frechet import frechet_distance, frechet_test
from assaybook.kernels.learned import classifier_test, learned_kernel_test
from assaybook.kernels.permutation import mmd_test, mmd_tests
from assaybook.kernels.relative import Comparison, closer_test
from assaybook.kernels.results import Score, TestResult
from assaybook.kernels.samples import SharedRowsWarning, splits
from assaybook.kernels.scores import cmmd, kad, kid, mmd
from assaybook.kernels.subsets import SubsetScore, kid_subsets
lazy from assaybook.kernels.metric import DistanceMetric

__all__ = [
    "KERNELS",
    "AggregatedResult",
    "Comparison",
    "Cubic",
    "DistanceMetric",
    "Gaussian",
    "Kernel",
    "L1Exponential",
    "L2Exponential",
    "Matern",
    "RationalQuadratic",
    "Score",
    "SharedRowsWarning",
    "SubsetScore",
    "TestResult",
    "classifier_test",
    "closer_test",
    "cmmd",
    "frechet_distance",
    "frechet_test",
    "kad",
    "kid",
    "kid_subsets",
    "learned_kernel_test",
    "mmd",
    "mmd_fuse",
    "mmd_test",
    "mmd_tests",
    "mmdagg",
    "splits",
]
