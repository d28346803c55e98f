"""The literal definitions, in float64, that the fast code is checked against."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from assaybook import kernels


def kernel_matrix(z, name, scale=1.0):
    z = np.asarray(z, np.float64)
    if name == "cubic":
        t = z @ z.T / z.shape[1]
        return 3 * t + 3 * t**2 + t**3  # less the constant 1, which would hide tiny values
    if name == "l1_exponential":
        r = pdist(z, "cityblock")
        return np.exp(-squareform(r) / (np.sqrt(scale) * np.median(r)))
    r = pdist(z)
    t = squareform(r) / np.sqrt(scale * np.median(r**2))
    return {
        "gaussian": lambda: np.exp(-(t**2) / 2),
        "l2_exponential": lambda: np.exp(-t),
        "matern": lambda: (1 + np.sqrt(3) * t) * np.exp(-np.sqrt(3) * t),
        "rational_quadratic": lambda: 1 / (1 + t**2 / 2),
    }[name]()


def mmd(matrix, first, groups=None):
    groups = np.arange(len(matrix)) if groups is None else groups
    apart = groups[:, None] != groups

    def mean(a, b):
        return matrix[np.ix_(a, b)][apart[np.ix_(a, b)]].mean()

    return mean(first, first) + mean(~first, ~first) - 2 * mean(first, ~first)


def relabellings(n, m, permutations, seed=0, groups=None):
    """The library's splits, row by row. `groups` must be numbered in order of first appearance."""
    if groups is None:
        return kernels.splits(n, m, permutations=permutations, seed=seed)
    counts = len(set(groups[:n])), len(set(groups[n:]))
    return kernels.splits(*counts, permutations=permutations, seed=seed)[:, groups]


def p_value(values):
    """Values that agree to ten digits of their spread are ties that rounding has separated."""
    values = np.asarray(values) / (np.abs(values).max() or 1)  # the squares of tiny values would vanish
    return np.mean(values >= values[0] - 1e-10 * values.std())


def permutation_test(x, y, name, permutations, seed=0, groups=None, scale=1.0):
    matrix = kernel_matrix(np.concatenate([x, y]), name, scale)
    values = [
        mmd(matrix, first, groups) for first in relabellings(len(x), len(y), permutations, seed, groups)
    ]
    return np.array(values), p_value(values)
