"""Worlds in which the claims of antispoof/temperature are false."""

from tests.falsification.antispoof.worlds import worsen


def beats_its_control(studies, judged):
    """The learned temperature lets spoofs through that its control catches."""
    worsen(studies[judged], "LearnT")


def gain_is_out_of_domain(studies, judged):
    """The learned temperature loses to the baseline on every set."""
    worsen(studies[judged], "LearnT")
