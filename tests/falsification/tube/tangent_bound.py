def unbiased(two_orders):
    """The estimator loses a twentieth of a nat a block, as a logarithm of a sample mean would."""
    two_orders -= 0.05
