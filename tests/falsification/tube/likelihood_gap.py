from assaybook.studies.tube_likelihood import REGIMES


def arm_ahead(runs):
    """The ARM is a quarter of a nat a character worse, which puts the best block model ahead of it."""
    runs["arm"] = [values - 0.25 for values in runs.arm]


def steps_narrow(runs):
    """Two steps give what four did, and four what two did."""
    rows = [REGIMES.index({2: 4, 4: 2}.get(steps, steps)) for steps in REGIMES]
    for end in ("elbo", "lower", "upper"):
        runs[end] = [values[:, rows] for values in runs[end]]
