"""Worlds in which the claims of antispoof/seed_noise are false."""

from tests.falsification.antispoof.worlds import worsen


def routing_alone_unstable(runs):
    """It is concatenation scoring that goes wrong with every other seed."""
    worsen(runs, "GATv2", seeds=slice(0, None, 2))


def gatv2_routing_stable(runs):
    """Concatenation scoring with routing goes wrong with every other seed."""
    worsen(runs, "GATv2+MT", seeds=slice(0, None, 2))


def gatv2_routing_stable_outside(runs):
    """The pair goes wrong with every other seed, on the unfamiliar sets too."""
    worsen(runs, "GATv2+MT", seeds=slice(0, None, 2))
