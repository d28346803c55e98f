"""Worlds in which the claims of kernels/bandwidth_sweep are false."""

from tests.falsification.kernels.outcomes import set_rate


def window_on_music(swept):
    """The narrow kernels notice the rotation of one kind of music in half of the trials."""
    set_rate(swept, "probe == 'rotation' and space == 'music-whisper'", "c=0.05 c=0.1", 0.5)


def gaussian_aggregate_on_music(aggregated_trials):
    """The aggregate notices the rotation of one kind of music in half of the trials."""
    set_rate(aggregated_trials, "space == 'music-whisper'", "gaussian_agg", 0.5)


def too_narrow_is_blind(swept):
    """The narrowest kernel still notices the shift in 8 trials of 10."""
    set_rate(swept, "probe == 'shift'", "c=0.01", 0.8)


def no_bandwidth_on_images(swept):
    """One bandwidth always notices the rotation."""
    set_rate(swept, "probe == 'rotation'", "c=0.1", 1)


def inception_too_narrow_is_blind(swept):
    """The narrowest kernel still notices the shift of Inception features in 8 trials of 10."""
    set_rate(swept, "probe == 'shift' and space == 'cifar10-inception'", "c=0.01", 0.8)
