"""Worlds in which the claims of kernels/kernel_families are false."""

from tests.falsification.kernels.outcomes import set_rate


def l1_on_images(trials):
    """The ℓ1 kernel notices the rotation no more often than the ℓ2 kernel does."""
    set_rate(trials, "probe == 'rotation'", "l1", 0.25)


def gain_is_from_the_norm(trials):
    """The exponential shape is what helps: with the ℓ2 norm it notices 9 rotations of 10."""
    set_rate(trials, "probe == 'rotation'", "l2", 0.9)


def l1_lost_after_pca(view_trials):
    """With 512 components the ℓ1 kernel still notices 9 rotations of 10."""
    set_rate(view_trials, "view == 512", "l1", 0.9)


def mmdagg_detects_rotation(trials):
    """MMDAgg notices the rotation of one space in only 4 trials of 10."""
    set_rate(trials, "probe == 'rotation' and space == 'music-whisper'", "mmdagg", 0.4)


def inception_mmdagg_detects(trials):
    """MMDAgg notices the rotation of Inception features in only 4 trials of 10."""
    set_rate(trials, "space == 'cifar10-inception'", "mmdagg", 0.4)
