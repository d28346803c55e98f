"""Worlds in which the claims of antispoof/main_table are false."""

from tests.falsification.antispoof.worlds import worsen


def learned_temperature_helps(studies, judged):
    """The learned temperature lets more spoofs through than the baseline."""
    worsen(studies[judged], "LearnT")


def learned_temperature_best(studies, judged):
    """The learned temperature lets more spoofs through than the others."""
    worsen(studies[judged], "LearnT")


def gatv2_helps(studies, judged):
    """Concatenation scoring lets more spoofs through than the baseline."""
    worsen(studies[judged], "GATv2")


def routing_alone_no_help(studies, judged):
    """The baseline lets spoofs through that routing catches."""
    worsen(studies[judged], "baseline")


def rank_metrics_agree(studies, judged):
    """The learned temperature ranks many spoofs above real speech, and so comes last."""
    worsen(studies[judged], "LearnT")
