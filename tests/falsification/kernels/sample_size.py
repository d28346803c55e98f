"""Trials in which each claim of `kernels/sample_size` is false."""


def more_samples_reveal_rotation(rotated):
    """KAD's kernel is no better than KID's is at 780 a side, however large the samples."""
    at_780 = rotated.query("n == 780").dropna(subset="cubic").set_index("repeat")["cubic"]
    ran = rotated["median"].notna()
    rotated.loc[ran, "median"] = rotated.loc[ran, "repeat"].map(at_780)


def remedies_need_fewer_samples(rotated):
    """Narrowing the Gaussian buys nothing: it rejects in the same trials as KAD's kernel."""
    rotated["window"] = rotated["median"]


def cubic_stays_low(rotated):
    """KID's kernel gains power as early as KAD's does."""
    rotated["cubic"] = rotated["median"]


def gaussians_need_more_samples(gaussian_trials):
    """On Gaussians the median bandwidth is as quick as the narrow one."""
    gaussian_trials["median"] = gaussian_trials["window"]
