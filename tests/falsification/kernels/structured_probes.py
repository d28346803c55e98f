"""Worlds in which the claims of kernels/structured_probes are false."""

from tests.falsification.kernels.outcomes import set_rate


def rank2_missed(trials):
    """KAD's kernel notices the one-plane rotation in 9 trials of 10."""
    set_rate(trials, "probe == 'rank2'", "median", 0.9)


def rank1_seen_by_median(trials):
    """Both defaults always notice the scaling, so it does not separate them."""
    set_rate(trials, "probe in ['inflate', 'deflate']", "median cubic", 1)


def random_axis_unseen(trials):
    """The narrow kernel notices the random stretch in 19 trials of 20."""
    set_rate(trials, "probe == 'inflate_random'", "window", 0.95)


def drop_seen_through_mean(trials):
    """The defaults always notice the thinning, wherever the mean is."""
    set_rate(trials, "probe in ['drop_raw', 'drop_centred']", "median cubic", 1)


def window_sees_centred_drop(trials):
    """With the mean put back, the narrow kernel does no better than chance."""
    set_rate(trials, "probe == 'drop_centred'", "window", 0.05)


def quiet_drop_defeats_all(trials):
    """MMDAgg notices the quiet thinning in 19 trials of 20."""
    set_rate(trials, "probe == 'drop_quietest'", "mmdagg_short", 0.95)


def collapse_missed_by_cubic(trials):
    """KID's kernel notices the collapse in 9 trials of 10."""
    set_rate(trials, "probe == 'collapse'", "cubic", 0.9)
