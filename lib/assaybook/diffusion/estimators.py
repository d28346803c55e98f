"""A user's own score estimator, fitted where the sieve would be."""

import inspect
from annotationlib import Format
from collections.abc import Callable

from assaybook.base.errors import InputError
from assaybook.base.own import own_name
from assaybook.base.seeds import generator
from assaybook.diffusion.process import Grid
from assaybook.diffusion.samplers import Score
from assaybook.diffusion.targets import Counts


def fit_estimator(estimator: Callable[..., Score], data: Counts, grid: Grid, *, seed: int = 0) -> Score:
    """Fit your own score estimator to a target's samples, as `fit_sieve` fits the book's.

    Taught in :doc:`/notebooks/diffusion/rates`; :doc:`/book/manual/diffusion` has a worked example.

    Parameters
    ----------
    estimator
        A function `estimator(x, y, grid)` that returns a function `score(x, y, t)`. It is given the samples in
        random order, as arrays shaped (n, d_x) and (n, d_y). If it has a parameter `seed`, it is also given a
        whole number below 2³². `train_score` is such a function.
    data
        The samples, from `Target.draw`.
    grid
        The times at which a sampler will ask for the score.
    seed
        Shuffles the samples, and fixes the estimator's own seed.

    Returns
    -------
    callable
        The estimator's score, for `propagate`, `sample` or `excess_loss`. These refuse a score whose values are
        not finite, or not shaped like its x.

    Examples
    --------
    >>> from assaybook.diffusion import Target
    >>> def standard_normal(x, y, grid):
    ...     return lambda x, y, t: -x
    >>> score = fit_estimator(standard_normal, Target(1.0).draw(100), Grid.uniform(10))
    >>> score(2.0, 0.5, 1.0)
    -2.0
    """
    if not callable(estimator):
        raise InputError(f"the estimator must be a function, not {type(estimator).__name__}")
    rng, name = generator(seed, "estimator"), own_name(estimator)
    x, y = data.rows()
    order = rng.permutation(len(x))  # sorted rows would spoil an estimator that holds out the last ones
    options = {"seed": int(rng.integers(2**32))} if "seed" in _signature(estimator).parameters else {}
    _check_arguments(estimator, f"the estimator {name}", "x", "y", "grid", **options)
    score = estimator(x[order], y[order], grid, **options)
    if not callable(score):
        raise InputError(
            f"the estimator {name} must return a function score(x, y, t), not {type(score).__name__}"
        )
    _check_arguments(score, f"the score that {name} returns", "x", "y", "t")
    return score


def _signature(function: Callable) -> inspect.Signature:
    try:
        return inspect.signature(function, annotation_format=Format.STRING)
    except ValueError:  # compiled code may show none, and is then trusted
        return inspect.signature(lambda *arguments: None)


def _check_arguments(function: Callable, described: str, *names: str, **options: int) -> None:
    try:
        _signature(function).bind(*names, **options)
    except TypeError as error:
        raise InputError(f"{described} must take ({', '.join(names)}): {error}") from None
