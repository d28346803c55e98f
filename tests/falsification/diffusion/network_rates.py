"""Results in which the claim of `diffusion/network_rates` is false."""


def network_rate(runs):
    """However long it trains, the network keeps an error that no amount of data removes."""
    for model in ("network", "half_trained"):
        runs[model] = [errors + 0.005 for errors in runs[model]]
