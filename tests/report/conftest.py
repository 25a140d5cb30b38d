import warnings

import pytest

from evoens import EvoEnsembleClassifier, Objective
from evoens.report import evaluate
from tests.report.loans import GAP, HELD_OUT, TRAINING, approval_gap


@pytest.fixture(scope="session")
def fair():
    """It has decision rules, and a point that breaks the constraint."""
    X, y, context = TRAINING
    model = EvoEnsembleClassifier(
        objectives=("error", "correlation", Objective(approval_gap, GAP)),
        constraints=f"{GAP} <= 0.1",
        metric="error_rate",
        population_size=6,
        n_generations=3,
        cv=3,
        n_jobs=1,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The rows are too few")
        return model.fit(X, y, context=context)


@pytest.fixture(scope="session")
def fair_scores(fair):
    X, y, context = HELD_OUT
    return evaluate(fair, X, y, TRAINING[1], context=context)
