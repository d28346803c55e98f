"""Worlds in which the claims of antispoof/interactions are false."""

from tests.falsification.antispoof.worlds import worsen


def branches_do_not_add(frozen):
    """Concatenation scoring does harm alone, which a learned temperature beside it undoes."""
    worsen(frozen, "GATv2")


def gatv2_temperature_hurts(frozen):
    """The baseline lets spoofs through that the pair catches."""
    worsen(frozen, "baseline")


def gatv2_routing_second(frozen):
    """Concatenation scoring with routing comes last."""
    worsen(frozen, "GATv2+MT")
