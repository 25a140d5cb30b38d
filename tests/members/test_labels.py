"""A member's settings name the user's labels, although it is fitted on class codes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evoens import AdaBoostClassifier, BaggingClassifier, RebalancedClassifier, load
from evoens.members.scikit.labels import on_codes
from tests.support.models import classifier

RNG = np.random.default_rng(0)
X, CODES = RNG.normal(size=(120, 2)), np.arange(120) % 2


def weighing(label):
    return LogisticRegression(class_weight={label: 20})


def searching(label, scoring):
    grid = {"class_weight": [{label: 0.05}, {label: 20}]}
    return GridSearchCV(LogisticRegression(), grid, scoring=scoring, cv=2)


FAVOURING = {
    "class_weight": weighing,
    "pipeline": lambda label: make_pipeline(StandardScaler(), weighing(label)),
    "trees": lambda label: HistGradientBoostingClassifier(max_iter=2, class_weight={label: 20}),
    "constant": lambda label: DummyClassifier(strategy="constant", constant=label),
    "outliers": lambda label: RadiusNeighborsClassifier(1e-9, outlier_label=label),
    "costs": lambda label: RebalancedClassifier(LogisticRegression(), costs={label: 20}),
    "scorer": lambda label: searching(label, make_scorer(recall_score, pos_label=label)),
    "own metric": lambda label: searching(label, make_scorer(lambda _, p: np.mean(p == label))),
}


@pytest.mark.parametrize("labels", [(1, 2), ("no", "yes")])
@pytest.mark.parametrize("kind", FAVOURING)
def test_the_named_class_is_the_favoured_one(kind, labels):
    member = FAVOURING[kind](labels[0])
    before = repr(member)
    model = classifier(members=member, population_size=2, n_generations=0, combiner="mean")
    model.fit(X, np.array(labels)[CODES])
    assert model.member_predictions(X + 0.01)[..., 0].mean() > 0.85
    assert repr(member) == before


@pytest.mark.parametrize("labels", [(1, 2), ("no", "yes"), (0.5, 1.5), (False, True)])
@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize("baseline", [BaggingClassifier, AdaBoostClassifier, RebalancedClassifier])
def test_so_it_is_in_the_baselines(baseline, labels, code):
    model = baseline(weighing(labels[code])).fit(X, np.array(labels)[CODES])
    assert model.member_predictions(X)[0, :, code].mean() > 0.85


def test_a_saved_model_keeps_the_users_labels(tmp_path):
    y = np.array([1, 2])[CODES]
    model = classifier(members=weighing(1), warm_start=True).fit(X, y)
    model.save(tmp_path / "m")
    loaded = load(tmp_path / "m")
    assert loaded.members.class_weight == {1: 20}
    assert np.array_equal(loaded.fit(X, y).predict_proba(X), model.predict_proba(X))


def test_other_settings():
    classes = np.array(["no", "yes"], object)
    assert (
        on_codes(FixedThresholdClassifier(weighing("no"), pos_label="no"), classes).pos_label == 0
    )
    assert on_codes(OneVsRestClassifier(weighing(1)), classes).estimator.class_weight == {1: 20}
    assert on_codes("balanced", classes, "class_weight") == "balanced"
    assert on_codes({"no": 2, "yes": 3, "absent": 4}, classes, "class_weight") == {0: 2, 1: 3}
    days = pd.date_range("2024-01-01", periods=2)
    assert on_codes({days[1]: 9}, days.to_numpy(), "sampling_strategy") == {1: 9}
    with pytest.raises(ValueError, match=r"Unknown class in class_weight: 1\. Choose from: 'no'"):
        classifier(members=weighing(1)).fit(X, classes[CODES])
