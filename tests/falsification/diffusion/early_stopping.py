"""Results in which the claims of `diffusion/early_stopping` are false."""


def early_rate(trials):
    """The noise that stopping leaves adds a KL that no amount of data removes."""
    trials["kl_early"] += 0.002


def early_tv_rate(trials):
    """The noise that stopping leaves adds a TV that no amount of data removes."""
    trials["tv_early"] += 0.02
