"""Worlds in which the claims of kernels/sensitivity_grid are false."""

from tests.falsification.kernels.outcomes import set_rate


def shift_detected(weak_trials):
    """KID's kernel notices the shift of one space in only 3 trials of 10."""
    set_rate(weak_trials, "probe == 'shift' and space == 'music-whisper'", "cubic", 0.3)


def window_sees_shift(weak_trials):
    """The narrow kernel notices the shift of one space in only 3 trials of 10."""
    set_rate(weak_trials, "probe == 'shift' and space == 'music-whisper'", "window", 0.3)


def rotation_missed(weak_trials):
    """KAD's kernel notices the rotation of one space in 9 trials of 10."""
    set_rate(weak_trials, "probe == 'rotation' and space == 'music-whisper'", "median", 0.9)


def shrink_separates(weak_trials):
    """KID's kernel notices shrinkage in 9 trials of 10, much as KAD's does."""
    set_rate(weak_trials, "probe == 'shrink'", "cubic", 0.9)


def space_matters(weak_trials, fresh_trials):
    """The narrow kernel notices the rotation in 4 trials of 10, whatever the space."""
    set_rate(weak_trials, "probe == 'rotation'", "window", 0.4)
    set_rate(fresh_trials, "probe == 'rotation' and space == 'tunes-ngrams'", "window", 0.4)


def matching_changes_nothing(matched_trials):
    """KAD's kernel notices the matched rotation of one space in 8 trials of 10."""
    set_rate(matched_trials, "space == 'music-logmel'", "median", 0.8)


def rotation_barely_moves_scores(scored):
    """The rotation moves both scores as far as the shift does."""
    is_rotated, is_shifted = scored["probe"] == "rotation", scored["probe"] == "shift"
    scored.loc[is_rotated, ["KID", "KAD"]] = scored.loc[is_shifted, ["KID", "KAD"]].to_numpy()


def inception_shift_detected(weak_trials):
    """KID's kernel notices the shift of Inception features in only 3 trials of 10."""
    set_rate(weak_trials, "probe == 'shift' and space == 'cifar10-inception'", "cubic", 0.3)


def inception_rotation_missed(weak_trials):
    """KAD's kernel notices the rotation of Inception features in 9 trials of 10."""
    set_rate(weak_trials, "probe == 'rotation' and space == 'cifar10-inception'", "median", 0.9)


def inception_shrink_separates(weak_trials):
    """KID's kernel notices the shrinkage of Inception features in 9 trials of 10."""
    set_rate(weak_trials, "probe == 'shrink' and space == 'cifar10-inception'", "cubic", 0.9)


inception_scores_barely_move = rotation_barely_moves_scores
