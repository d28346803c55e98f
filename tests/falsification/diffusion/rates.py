"""Results in which the claims of `diffusion/rates` are false."""


def kl_rate(trials):
    """With two dimensions, KL falls more slowly than the theorem allows, by 0.2 in the slope."""
    trials["kl"] *= trials.n ** (0.2 * (trials.dimensions == "1+1"))


def tv_rate(trials):
    """With two dimensions, TV falls more slowly than the theorem allows, by 0.1 in the slope."""
    trials["tv"] *= trials.n ** (0.1 * (trials.dimensions == "1+1"))


def classical(trials):
    """The classical estimator's TV falls faster, by 0.1 in the slope."""
    trials["tv_series"] *= trials.n**-0.1


def smoothness(trials):
    """The smoothest targets are learned as slowly as the roughest."""
    trials["kl"] *= trials.n ** (0.3 * (trials.smoothness == "β = 2"))


def dimension(trials):
    """A dimension of the condition costs nothing: each gives back about what the theorem takes."""
    trials["kl"] *= trials.n ** (-0.14 * trials.d_y)


def only_the_sum(trials):
    """A second dimension of the data costs far more than one of the condition."""
    trials["kl"] *= trials.n ** (0.2 * (trials.d_x - 1))
