"""The objective of fairness.toml."""


def approval_gap(candidate):
    """How far apart the two sexes' rates of approval are."""
    rows = candidate.context.assign(approved=candidate.y_pred == "yes")
    rates = rows.groupby("sex")["approved"].mean()
    return rates.max() - rates.min()
