"""The Fréchet distance with its floor and p-value, at a cost that stays bounded for large, wide sets."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from assaybook.base.seeds import generator
from assaybook.kernels.frechet import frechet_distance, frechet_test
from assaybook.kernels.units import Groups, distinct_labels, even_subsamples

# The paper's budget for the test. It takes this many rows a side if the sets are both longer and wider.
FRECHET_ROWS, FRECHET_PERMUTATIONS = 390, 100
FLOOR_PERMUTATIONS = 4  # of all rows, where the test itself takes a subsample


def frechet_with_floor(
    sets: Sequence[np.ndarray], groups: Sequence[Groups], *, are_even: bool, seed: int
) -> tuple[list[float], bool]:
    """The distance, its floor, its noise and its p-value; and whether the p-value is from a subsample.

    A floor belongs to its row counts. So unless the sets' groups `are_even`, no relabelling gives one, and floor
    and noise are NaN.
    """
    labels = distinct_labels(sets, groups)
    test = partial(frechet_test, permutations=FRECHET_PERMUTATIONS, seed=seed)
    subsampled = min(sets[0].shape[1], *map(len, sets)) > FRECHET_ROWS
    if subsampled:
        few, few_labels = even_subsamples(sets, groups, FRECHET_ROWS, generator(seed, "few"))
        decisive = test(*few, groups=few_labels)
    else:
        decisive = test(*sets, groups=labels)
    if not are_even:
        return [frechet_distance(*sets).value, np.nan, np.nan, decisive.p_value], subsampled
    whole = test(*sets, groups=labels, permutations=FLOOR_PERMUTATIONS) if subsampled else decisive
    return [whole.statistic, whole.null_mean, whole.null.std(ddof=1), decisive.p_value], subsampled
