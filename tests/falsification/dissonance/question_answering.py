"""Worlds in which the claims of dissonance/question_answering are false."""

import numpy as np


def mishear(runs, condition):
    """On every fifth question, the trials of a condition answer as they do with another clip's sound."""

    def answers(run):
        is_misheard = (np.arange(len(run.given)) % 5 == 0) & (run.condition == condition)
        return np.where(is_misheard, run.swapped_given, run.given)

    runs["given"] = [answers(run) for run in runs.itertuples()]


def answers_improve(runs):
    """The map misleads the host on one question in five."""
    mishear(runs, "ds")


def answers_improve_otherwise(runs):
    """The map leaves the host as often right, but less sure: its loss is a fifth higher."""
    runs.loc[runs.condition == "ds", "loss"] *= 1.2


def answers_not_just_capacity(runs):
    """The map misleads the host on one question in five, which noise does not."""
    mishear(runs, "ds")


def answers_beat_plain_cqt(runs):
    """The map misleads the host on one question in five, which the plain spectrogram does not."""
    mishear(runs, "ds")


def answers_improve_unscaled(runs):
    """The unscaled map misleads the host on one question in five."""
    mishear(runs, "ds_other")


def answers_need_order_and_kernel(runs):
    """The whole branch misleads the host on one question in five, and the broken ones do not."""
    mishear(runs, "ds")
