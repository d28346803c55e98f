"""Worlds in which the claims of dissonance/emotion are false."""

MUSIC = ("EMOPIA", "VGMIDI")


def shift(trials, condition, by):
    """Add `by` to a condition's R² on music, spread evenly over the songs."""
    change = by * ((trials.condition == condition) & trials.task.isin(MUSIC))
    trials["r2"] += change
    trials["errors"] -= change * trials.shares


def shift_each(by_task, condition, by):
    for trials in by_task.values():
        shift(trials, condition, by)


def emotion_improves(by_task):
    """The branch overfits the map, and R² is 0.03 lower."""
    shift_each(by_task, "ds", -0.03)


def beats_noise(by_task):
    """Noise regularises the host, and its R² is 0.03 higher."""
    shift_each(by_task, "gaussian", 0.03)


def not_just_capacity(by_task):
    """Any branch helps, and the R² with noise is 0.02 higher."""
    shift_each(by_task, "gaussian", 0.02)


def beats_plain_cqt(by_task):
    """The plain spectrogram is the better input, and its R² is 0.02 higher."""
    shift_each(by_task, "cqt", 0.02)


def emotion_on_emopia(by_task):
    """On EMOPIA the host does better still without a branch, by 0.01."""
    shift(by_task["EMOPIA"], "baseline", 0.01)


def emotion_on_vgmidi(by_task):
    """On VGMIDI the map costs about as much as it now gains."""
    shift(by_task["VGMIDI"], "ds", -0.08)
