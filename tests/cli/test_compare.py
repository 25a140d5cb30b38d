import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy import stats

from evoens import load
from evoens.cli.significance import corrected_mean, holm
from tests.support.commands import TINY, fails, succeeds


def test_without_overlap_it_is_the_plain_t_test():
    scores = np.random.default_rng(0).normal(0.3, 1, 8)
    plain, estimate = stats.ttest_1samp(scores, 0), corrected_mean(scores, 0)
    assert estimate[1:] == pytest.approx((*plain.confidence_interval(), plain.pvalue))


def test_overlapping_splits_raise_no_more_false_alarms_than_promised():
    rng, plain, corrected = np.random.default_rng(0), [], []
    for _ in range(200):
        per_row = rng.normal(size=100)  # two equally good models' differences in loss
        scores = [rng.choice(per_row, 20, replace=False).mean() for _ in range(15)]
        plain.append(corrected_mean(scores, 0).p < 0.05)
        corrected.append(corrected_mean(scores, 20 / 80).p < 0.05)
    assert np.mean(corrected) < 0.09
    assert np.mean(plain) > 0.25


def test_holm_by_hand():
    np.testing.assert_allclose(holm([0.04, 0.01, 0.03, 0.6]), [0.09, 0.04, 0.09, 0.6])
    assert corrected_mean([0, 0, 0], 0.25).p == 1


def test_compare_pairs_algorithms_and_baselines_by_split(tmp_path):
    options = ["--algorithm", "nsga2,random", "--algorithm", "rbf", "--seeds", 2, *TINY]
    result = succeeds("compare", "iris", "--out", tmp_path, *options)
    assert "Nadeau and Bengio" in result.out
    scores = pd.read_csv(tmp_path / "scores.csv")
    losses = scores.pivot(index="seed", columns="algorithm", values="log_loss")
    summary = pd.read_csv(tmp_path / "summary.csv", index_col=0)
    assert list(summary.index) == ["nsga2", "random", "rbf"]
    assert summary.loc["rbf", "difference"] == pytest.approx((losses.rbf - losses.nsga2).mean())
    assert np.ptp(imread(tmp_path / "fronts.png")[..., :3], axis=2).max() > 0.5  # in colour

    out = succeeds("fit", "iris", "--out", tmp_path / "run", "--seed", 1, *TINY).out
    assert f"{losses.nsga2[1]:#.4g} [" in out  # the same split and model as `fit` gives
    fails("compare", "iris", "--out", tmp_path, saying="--overwrite")

    volumes = ["hypervolume", "ensemble_hypervolume"]
    first = scores.query("algorithm == 'nsga2' and seed == 1")[volumes].iloc[0]
    last = load(tmp_path / "run").history_[volumes].iloc[-1]
    assert list(first) == pytest.approx(list(last), rel=0.05)  # `tradeoffs_` is thinned out
    assert summary[volumes].notna().all(axis=1).tolist() == [True, True, False]
    assert "ensemble_hypervolume" in result.out


def test_compare_tests_the_metric_that_was_asked_for(tmp_path):
    options = ["--algorithm", "rbf,mlp", "--metric", "error_rate", "--seeds", 2, *TINY]
    assert (
        "error_rate minus rbf's" in succeeds("compare", "overlap", "--out", tmp_path, *options).out
    )
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert list(scores["error_rate"]) == pytest.approx(list(1 - scores["accuracy"]))


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        (["--algorithm", "nsga2,smoteboost"], "classification only"),
        (["--algorithm", "baging"], "Did you mean 'bagging'?"),
        (["--holdout", "0"], "needs held-out rows"),
    ],
)
def test_compare_refuses_before_training(tmp_path, options, saying):
    fails("compare", "sinc", "--out", tmp_path / "out", *options, saying=saying)
    assert not (tmp_path / "out").exists()
