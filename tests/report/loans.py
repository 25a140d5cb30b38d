"""The rows of problems/fairness.toml, and an objective whose name would be markup."""

import pandas as pd

from tests.support.commands import ROOT

GAP = "$gap^$ %{x}"  # a constraint cannot name one with < or &
MARKUP = "</script><b>debt</b>"
_TABLE = pd.read_csv(ROOT / "problems/loans.csv").rename(columns={"debt": MARKUP})
TRAINING, HELD_OUT = (
    (part.drop(columns=["approved", "sex"]), part["approved"], part[["sex"]])
    for part in (_TABLE[:450], _TABLE[450:])
)


def approval_gap(candidate):
    approved = candidate.y_pred == "yes"
    alike = candidate.context["sex"].to_numpy() == _TABLE.sex[0]
    return abs(approved[alike].mean() - approved[~alike].mean())
