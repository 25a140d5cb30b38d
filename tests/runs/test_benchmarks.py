"""Each benchmark runs on a tiny input. Where a peer's library is missing, evoens's side does."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

from evoens.stages.construction import proposals
from runs.benchmarks import ablations, common, constraints, input_speed, peers
from tests.support.models import assert_same_run, regressor, villages


def assert_ratio(table, column, *libraries):
    assert (column in table) == all(map(find_spec, libraries))
    assert column not in table or (table[column] > 0).all()


@pytest.mark.parametrize("options", ["", "nowhere", "DATA --tables unknown"])
def test_without_its_data_a_benchmark_says_how_to_build_the_folder(run, options, capsys):
    with pytest.raises(SystemExit):
        run(f"benchmarks.suite {options}")
    assert "To build one" in capsys.readouterr().err


def test_suite(run, tmp_path):
    table = run("benchmarks.suite DATA --tag old", "suite_old")
    assert list(table.index) == ["adult", "concrete"]
    np.testing.assert_allclose(table["pick over catboost"], table["loss"] / 0.5)
    assert (table["at 3000 over catboost"] < 1).all()
    assert_ratio(table, "time over catboost", "catboost")
    assert_ratio(table, "lightgbm size", "lightgbm")
    one_curve = (tmp_path / "suite_old.png").read_bytes()
    run(f"benchmarks.suite DATA --tag old --redraw --before {tmp_path}/suite_old.csv", "suite_old")
    assert (tmp_path / "suite_old.png").read_bytes() != one_curve


def test_a_constant_stands_in_for_a_size_that_the_front_lacks():
    parts = common.split(*villages(90), False)
    model = regressor(n_generations=0).fit(parts.X, parts.y)
    constant = np.sqrt(np.mean((parts.y_test - parts.y.mean()) ** 2))
    assert common.loss_within(model, parts, "n_parameters", 1) == pytest.approx(constant)


def test_ablations(run, capsys):
    table = run("benchmarks.ablations DATA --tables concrete --variants control no_add_unit")
    assert list(table.index) == ["nsga2", "random", "moead", "no_add_unit"]
    out = capsys.readouterr().out
    assert "moead over random" in out and "no_add_unit over nsga2" in out


def test_ablations_start_from_every_built_in_operator():
    X, y = villages(90)
    settings = dict(population_size=8, members="rbf", n_generations=4)
    listed = regressor(**settings, **ablations.without()).fit(X, y)
    assert_same_run(listed, regressor(**settings).fit(X, y), X)


def test_inputs_drawn_at_random_owe_nothing_to_parents():
    columns, odds = np.arange(6), np.ones(6)
    material = proposals.Material(
        columns, odds, columns, odds, frozenset(), dict.fromkeys(range(6), 3), may_join=False
    )
    with ablations.drawing_inputs():
        for draw, signs in [(proposals._nested, "+-*/"), (proposals._recrossed, "&")]:
            rng = np.random.default_rng(0)
            drawn = {draw(None, None, material, rng) for _ in range(30)}
            assert len(drawn) > 15 and {spec[0] for spec in drawn} == {*signs}


def test_few_columns(run):
    table = run("benchmarks.few_columns DATA --tables adult --importance gain split")
    assert table.loc["adult", "three quarters"] < table.loc["adult", "eighth"]
    assert_ratio(table, "mean over elimination", "lightgbm")


def test_business(run):
    table = run("benchmarks.business DATA --no-catboost nyc_flights")
    assert list(table["keep_rows"]) == [False, True, False]
    np.testing.assert_allclose(table["loss over best peer"], table["loss"] / 0.25)
    errors = table["arena error over bagged catboost"] * 0.1
    assert errors.iloc[0] < 0.15 and errors.iloc[-1] == pytest.approx(table["loss"].iloc[-1])
    assert_ratio(table[:2], "time over catboost", "catboost")


def test_business_within_the_time_of_bagged_lightgbm(run):
    pytest.importorskip("lightgbm")
    table = run("benchmarks.business DATA --tables nyc_flights --lightgbm-budget --no-catboost")
    assert_ratio(table, "time over lightgbm", "lightgbm")


def test_lightgbm_gets_dates_as_numbers_and_the_training_rows_categories():
    X = pd.DataFrame({"day": ["2020-03-01", "2020-04-02"], "town": ["Ayr", "Bath"]})
    new = pd.DataFrame({"day": ["2021-12-31"] * 2, "town": ["Bath", "Cork"]})
    encoded = peers.for_lightgbm(common.Split(X, new, None, None, False)).X_test
    assert list(encoded["x0_month"]) == [12, 12] and list(encoded["x1"].cat.codes) == [1, -1]


def test_losses(run):
    table = run("benchmarks.losses DATA --tables concrete --losses quantile_0.95 gamma")
    assert table["below"].iloc[0] > 0.75 and table["evoens"].iloc[1] < 0.05
    assert_ratio(table, "loss over lightgbm", "lightgbm")


def test_intervals(run):
    table = run("benchmarks.intervals DATA --tables concrete")
    assert table["coverage"].item() > 0.7
    assert_ratio(table, "width over lightgbm", "lightgbm")


def test_monotone(run):
    table = run("benchmarks.monotone DATA --tables adult")
    assert table["worst step"].item() < 1e-5
    assert_ratio(table, "loss over lightgbm", "lightgbm")


def test_constraints(run):
    table = run("benchmarks.constraints DATA --seeds 1 --constraints parity own --bounds 0.02")
    assert list(table["holds"]) == list(table["value"] <= 0.03)
    assert_ratio(table[:1], "time over fairlearn", "fairlearn", "lightgbm")


def test_gaps_on_test_rows():
    y, groups = np.array([0, 0, 1, 1] * 2), np.repeat(["f", "m"], 4)
    predicted = np.array([0, 0, 0, 1, 0, 0, 1, 1])
    assert constraints.parity_gap(y, predicted, groups) == 0.25
    assert constraints.odds_gap(y, predicted, groups) == 0.5


def test_alerts(run):
    table = run("benchmarks.alerts DATA")
    assert table.loc["by hand, top fifth of test", "alert rate"] == pytest.approx(0.2, abs=0.02)
    assert table.loc["evolved", "profit"] > 0


def test_small_points(run):
    table = run("benchmarks.small_points DATA --tables adult")
    assert table["parameters"].item() <= 3000 and 1 < table["file kB"].item() < 40
    assert_ratio(table, "onnx kB", "onnx")
    assert_ratio(table, "speed over lightgbm", "lightgbm")


def test_input_speed(run):
    table = run("benchmarks.input_speed --tables units dates")
    assert (table["r2"] > 0.3).all() and "mileage" in table.loc["units", "inputs"]
    for make in input_speed.KINDS.values():
        columns, signal = make(9, np.random.default_rng(0))
        assert len(pd.DataFrame(columns)) == len(signal) == 9


def test_explain_speed(run):
    table = run("benchmarks.explain_speed DATA --rows 3")
    assert table["ms per row"].item() > 0
    assert_ratio(table, "speed-up", "shap")
    assert "distance" not in table or table["distance"].item() < 0.6


def test_reading_speed(run):
    assert_ratio(run("benchmarks.reading_speed DATA --tables adult"), "time over pandas")


def test_time_limits(run, tmp_path):
    table = run("benchmarks.time_limits DATA --tables concrete --limits 0.1 0.2")
    assert list(table["limit"]) == [0.1, 0.2]
    assert (tmp_path / "loss_against_time.png").stat().st_size


def test_front_quality(run):
    table = run("benchmarks.front_quality DATA --tables concrete")
    assert 0.5 < table["evoens hypervolume"].item() < 1
    assert_ratio(table, "optuna over evoens", "optuna", "lightgbm")


def test_objective_cost(run):
    table = run("benchmarks.objective_cost DATA --tables concrete")
    assert 0 < table["time in objective over all"].item() < 1


def test_against_deap(run):
    table = run("benchmarks.against_deap DATA --tables concrete")
    assert (table[["evoens rmse", "deap rmse"]] < 0.3).all(axis=None)


def test_training_speed(run):
    table = run("benchmarks.training_speed")
    assert (table.filter(like="mse") < 0.5).all(axis=None)
    assert_ratio(table, "speed over jax", "jax")
    assert_ratio(table, "speed over torch", "torch")


def test_prediction_speed(run):
    table = run("benchmarks.prediction_speed DATA --tables adult")
    assert table["frame row ms"].item() > 0
    assert_ratio(table, "speed over torch", "torch")


def test_scaling(run):
    assert list(run("benchmarks.scaling --rows 100 200").index) == [100, 200]


def test_memory_use(run):
    assert run("benchmarks.memory_use text", "memory_use_text")["peak GB"].item() > 0.05


def test_cluster_speed(run):
    pytest.importorskip("distributed")
    line = "benchmarks.cluster_speed DATA --population 4 --generations 0 --large-population 0"
    gains = run(line, "cluster_scaling_adult")
    assert gains["speed_up"].is_monotonic_increasing and 1 < gains["speed_up"][0] <= 2


def test_baseline_scaling(run):
    table = run("benchmarks.baseline_scaling --rows 200 --only mlp")
    assert table.loc["mlp", "accuracy_200"] > 0.8


def test_baseline_speed(run):
    table = run("benchmarks.baseline_speed DATA --tables banana", "speed_online_banana")
    assert table.loc["evoens, 1 per call", "accuracy"] > 0.7


def test_diversity_speed(run):
    table = run("benchmarks.diversity_speed --rows 200")
    assert len(table) == 4
    assert_ratio(table, "speed over deslib_batch", "deslib")
