"""The objective of fairness.toml."""


def sex_gap(candidate):
    """How far apart the two sexes' mean predictions are, in the target's units."""
    means = candidate.context.assign(predicted=candidate.y_pred).groupby("sex")["predicted"].mean()
    return means.max() - means.min()
