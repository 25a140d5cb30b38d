"""Each of the slides' experiments runs on a tiny input."""

import pytest

from evoens.pruning import METHODS

TINY = "--population 4 --generations 2"


def test_banana_objectives(run, tmp_path):
    means = run(f"slides.banana_objectives {TINY}")
    assert list(means.index) == [0, 1, 2] and "mean_correlation" in means
    assert (tmp_path / "banana_objectives.png").stat().st_size


def test_mrncl_boundaries(run, tmp_path):
    table = run(f"slides.mrncl_boundaries {TINY} --samples 1 --problems synth")
    assert list(table["scheme"]) == ["MRNCL", "MNCL"] and (table["test error"] < 0.3).all()
    assert (tmp_path / "mrncl_boundaries.png").stat().st_size


def test_ep_pruning(run):
    pytest.importorskip("cvxpy")
    table = run("slides.ep_pruning DATA")
    assert {*table["method"]} == {"unpruned", *METHODS} and table["members"].between(1, 5).all()


def test_imbalanced(run):
    table = run("slides.imbalanced DATA --tables banana")
    assert len(table) == 8 and (table["average_precision"] > 0.7).all()


def test_lecture_table(run):
    errors = run("slides.lecture_table DATA --tables banana --folds 2 --members 2")
    assert errors.shape == (1, 9) and errors.loc["banana", "evolved"] < 25


def test_official_splits(run):
    row = run("slides.official_splits DATA --tables banana").loc["banana"]
    assert row["splits"] == 1 and row["evoens"] < 25 and row["svm"] < 50


def test_rncl_noise(run):
    table = run("slides.rncl_noise DATA --tables banana")
    assert list(table["noise"]) == [0, 0.1, 0.2, 0.3] and table["rncl"].iloc[0] < 25


def test_semi_ncl_sinc(run):
    table = run("slides.semi_ncl_sinc")
    assert len(table) == 6 and (table["with"] < 0.3).all()
