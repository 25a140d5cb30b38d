from io import StringIO

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import cohen_kappa_score, confusion_matrix
from sklearn.svm import LinearSVC

from evoens import EvoEnsembleClassifier, EvoEnsembleRegressor, Objective, load, report
from evoens.data.synthetic import banana, overlap, sinc
from evoens.storage.run_folder import PICTURES
from tests.report.loans import HELD_OUT

QUICK = dict(population_size=6, n_generations=2, cv=2, n_jobs=1)
MATHS = "$x^$"
X, Y = banana(150)
X, Y = X.set_axis([MATHS, "<script>"], axis=1), Y.map({0: "_$a^$", 1: r"\$b$"})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    size = Objective(lambda c: -np.log(c.n_parameters), MATHS, maximize=True)
    fitted = EvoEnsembleClassifier(
        objectives=("error", "correlation", size), constraints="error <= 0.65", **QUICK
    ).fit(X, Y)
    fitted.save((folder := tmp_path_factory.mktemp("run")) / "model.evoens")
    return load(folder)


@pytest.fixture
def ax():
    return Figure().subplots()


def dots(ax, size):
    return np.vstack([c.get_offsets() for c in ax.collections if c.get_sizes().tolist() == [size]])


def rows(values):
    return sorted(map(tuple, np.asarray(values, float).tolist()))


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_front_of_ensembles_shows_its_table(model, ax):
    axes = ["n_parameters", "error"]
    assert report.plot_front(model, axes, ax=ax) is ax
    assert rows(dots(ax, 42)) == rows(model.tradeoffs_[axes])
    assert rows(dots(ax, 190)) == rows(model.tradeoffs_.loc[[model.pick_], axes])
    assert str(model.pick_) in [text.get_text() for text in ax.texts]
    for text in ax.texts:
        assert text.xy == tuple(model.tradeoffs_.loc[int(text.get_text()), axes])
    assert [list(line.get_ydata()) for line in ax.lines] == [[0.65, 0.65]]
    assert (ax.get_xscale(), ax.get_ylabel()) == ("log", "error (log_loss)")
    assert "search scores" in ax.get_title()


def test_the_front_of_networks_tells_families_and_members_apart(model, ax):
    report.plot_front(model, front="networks", ax=ax)
    axes, population = ["correlation", "error"], model.population_
    assert rows(dots(ax, 42)) == rows(model.front_[axes])
    assert rows(dots(ax, 190)) == rows(population.loc[model.members_of().index, axes])
    assert set(population.family) <= set(legend(ax))
    assert len(ax.figure.axes) == 2  # the third objective's colour bar


def test_parallel_coordinates_put_the_best_on_top(model, ax):
    names = ["error", MATHS, "n_parameters", "n_members"]
    report.plot_front(model, names, ax=ax)
    (pick,) = ax.collections[-1].get_segments()
    assert pick[0, 1] == pytest.approx(1)  # the most accurate
    assert pick[1, 1] == pytest.approx(0)  # and the largest, on an objective that is maximised


def test_history_and_path_follow_the_table(model, ax):
    report.plot_history(model, ax=ax)
    drawn = np.column_stack([line.get_ydata() for line in ax.lines])
    np.testing.assert_array_equal(
        drawn, model.history_[["mean_error", "error", "error", "pick_error"]]
    )
    volumes = report.plot_history(model, "hypervolume", ax=Figure().subplots())
    np.testing.assert_array_equal(
        np.column_stack([line.get_ydata() for line in volumes.lines]),
        model.history_[["hypervolume", "ensemble_hypervolume"]],
    )
    path = report.plot_mean_path(model, ["correlation", "error"], ax=Figure().subplots())
    np.testing.assert_array_equal(
        dots(path, 28), model.history_[["mean_correlation", "mean_error"]]
    )
    assert "not comparable" in path.get_title()


def test_operator_success_counts_each_child_once(model, ax):
    report.plot_operators(model, ax=ax)
    counts = np.array([text.get_text().split(": ")[1].split(" of ") for text in ax.texts], int)
    newcomers = set(model.trace_.id) - set(model.trace_.query("generation == 0").id)
    n_children = model.history_.filter(like="made_")[1:].to_numpy().sum()
    n_others = model.history_[1:].filter(regex="survived_(correction|student)").to_numpy().sum()
    assert counts.sum(axis=0).tolist() == [len(newcomers) + n_others, n_children]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(counts[:, 0] / counts[:, 1])


@pytest.mark.filterwarnings("ignore:Point .* constraints")
def test_kappa_error_agrees_with_scikit_learn(model, ax):
    three = model.with_weights([1, 1, 0, 0, 0, 1])
    report.plot_kappa_error(three, X, Y, ax=ax)
    labels = model.classes_[three.member_predictions(X).argmax(axis=2)]
    expected = [
        (cohen_kappa_score(labels[a], labels[b]), np.mean(labels[[a, b]] != Y.to_numpy()))
        for a, b in ((0, 1), (0, 2), (1, 2))
    ]
    np.testing.assert_allclose(dots(ax, 18), expected)


def test_error_correlation_is_labelled_by_id(ax):
    X, y = sinc(100)
    model = EvoEnsembleRegressor(**QUICK | {"n_generations": 0}).fit(X, y)
    report.plot_error_correlation(model.with_weights([1, 0, 3, 0, 0, 2]), X, y, ax=ax)
    ids = [int(label.get_text()) for label in ax.get_xticklabels()]
    assert ids == model.population_.index[[2, 5, 0]].tolist()
    misses = model.member_predictions(X)[[2, 5, 0], :, 0] - y.to_numpy()
    np.testing.assert_allclose(ax.images[0].get_array(), np.corrcoef(misses))


def test_calibration_agrees_with_scikit_learn(ax):
    X, y = overlap(500)
    fitted = LogisticRegression().fit(X, y)
    report.plot_calibration(fitted, X, y, ax=ax)
    stated = fitted.predict_proba(X)[:, 1]
    observed, predicted = calibration_curve(y, stated, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(ax.lines[1].get_data(), [predicted, observed])


@pytest.mark.parametrize(("estimator", "slack"), [(LogisticRegression(), 1e-3), (LinearSVC(), 0.1)])
def test_the_boundary_of_a_linear_model_is_its_line(estimator, slack, ax):
    X, y = (part.to_numpy() for part in overlap())
    report.plot_fit(estimator.fit(X, y), X, y, ax=ax)
    (contour,) = [each for each in ax.collections if hasattr(each, "allsegs")]
    assert np.abs(estimator.decision_function(contour.allsegs[0][0])).max() < slack


def test_curves_surfaces_and_residuals_of_any_regressor(ax):
    X, y = sinc()
    fitted = LinearRegression().fit(X, y)
    x, curve = report.plot_fit(fitted, X, y, ax=ax).lines[0].get_data()
    np.testing.assert_allclose(curve, fitted.coef_ * x + fitted.intercept_)
    residuals = dots(report.plot_residuals(fitted, X, y, ax=Figure().subplots()), 12)
    np.testing.assert_allclose(residuals.sum(axis=1), y)
    wide = X.assign(x2=y)
    surface = report.plot_fit(LinearRegression().fit(wide, y), wide, y, ax=Figure().subplots())
    assert surface.get_title() == "Fitted surface"


def test_every_family_of_network_is_drawn_with_its_inputs(model):
    for id, family in model.population_.drop_duplicates("family").family.items():
        ax = report.plot_network(model, id, ax=Figure().subplots())
        assert ax.get_title().startswith(f"Member {id}: {family} {model.population_.widths[id]},")
        assert {label.get_text() for label in ax.get_yticklabels()} <= {r"\$x^\$", "<script>"}


def test_overlaid_fronts_have_a_line_per_model(model, ax):
    report.plot_overlaid_fronts({"_a": [model, model], MATHS: [model.select()]}, ax=ax)
    assert [line.get_color() == ax.lines[0].get_color() for line in ax.lines] == [1, 1, 0]
    steps = model.tradeoffs_.sort_values("n_parameters").drop_duplicates("error")
    assert rows(ax.lines[0].get_xydata()) == rows(steps[["n_parameters", "error"]])
    assert legend(ax) == ["_a", r"\$x^\$"]


def test_names_and_labels_are_drawn_as_typed(model, ax):
    report.plot_fit(model, X, Y, ax=ax)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := StringIO(), format="svg")
    for text in (MATHS, "&lt;script&gt;", *model.classes_):
        assert f">{text}</text>" in svg.getvalue()


def bars(ax):
    labels = [label.get_text() for label in ax.get_yticklabels()]
    return pd.Series([bar.get_width() for bar in ax.patches], labels)


def test_importance_and_contributions_are_the_models_own(fair, ax):
    X = HELD_OUT[0]
    shares = pd.Series(fair.feature_importances_, X.columns).nlargest(2)
    drawn = bars(report.plot_importance(fair, ax=ax))
    assert drawn[:2].to_dict() == pytest.approx(shares.to_dict())
    parts = fair.explain(X.iloc[[3]]).iloc[0, :-1]
    drawn = bars(report.plot_contributions(fair, X, 3, top=1, ax=Figure().subplots()))
    strongest = parts.abs().idxmax()
    assert drawn.index[0] == f"{strongest} = {X[strongest].iloc[3]:g}"
    assert [drawn.iloc[0], drawn.sum()] == pytest.approx([parts[strongest], parts.sum()])


def test_an_effect_is_the_mean_prediction_and_names_no_rare_label(fair, model, ax):
    rows = HELD_OUT[0].assign(job=["rare"] * 4 + [MATHS] * 5 + list(HELD_OUT[0]["job"][9:]))
    incomes, means = report.plot_effect(fair, rows, "income", ax=ax).lines[0].get_data()
    expected = [fair.predict_proba(rows.assign(income=each))[:, 1].mean() for each in incomes]
    np.testing.assert_allclose(means, expected, 1e-5)
    jobs = report.plot_effect(fair, rows, "job", ax=Figure().subplots())
    labels = {label.get_text() for label in jobs.get_xticklabels()}
    assert labels == {*rows["job"][9:], r"\$x^\$"}
    named, plain = (
        report.plot_effect(model, each, 1, ax=Figure().subplots()) for each in (X, X.to_numpy())
    )
    np.testing.assert_allclose(named.lines[0].get_xydata(), plain.lines[0].get_xydata())


def test_the_confusion_matrix_follows_the_decision_rule(fair, ax):
    (X, y, _), strict = HELD_OUT, fair.select(threshold=0.9)
    report.plot_confusion(strict, X, y, ax=ax)
    expected = confusion_matrix(y, np.where(fair.predict_proba(X)[:, 1] > 0.9, "yes", "no"))
    assert [int(text.get_text()) for text in ax.texts] == expected.ravel().tolist()


def test_constraints_show_in_the_front_and_in_the_history(fair, ax):
    axes, points = ["n_parameters", "error"], fair.tradeoffs_
    report.plot_front(fair, axes, ax=ax)
    assert rows(dots(ax, 40)) == rows(points.loc[~points["feasible"], axes])
    assert "breaks a constraint" in legend(ax) and "none meets" not in ax.get_title()
    history = report.plot_history(fair, ax=Figure().subplots())
    assert "best network" not in legend(history) and legend(history)[-1] == "the pick"
    assert history.lines[-1].get_ydata()[-1] == points["error"][fair.pick_]


def test_without_dots_no_figure_shows_a_row(tmp_path):
    X, y = sinc(60)
    model = EvoEnsembleRegressor(**QUICK | {"n_generations": 0}).fit(X, y).select()
    written = {path.stem for path in report.write_figures(model, tmp_path, X, y, dots=False)}
    assert "effects" in written and "fit" not in written


def names_written(model, folder, *data):
    paths = report.write_figures(model, folder, *data)
    assert sorted(paths) == sorted(folder.iterdir())
    assert all(pyplot.imread(path).std() > 0.01 for path in paths)
    return {path.stem for path in paths}


@pytest.mark.filterwarnings("error")
def test_figures_are_written_without_touching_pyplot(model, tmp_path):
    before = dict(matplotlib.rcParams.items()), pyplot.get_fignums()
    assert names_written(model, tmp_path, X, Y) == {name[:-4] for name in PICTURES}
    assert (dict(matplotlib.rcParams.items()), pyplot.get_fignums()) == before


@pytest.mark.filterwarnings("error")
def test_a_selected_model_has_a_one_point_front_and_no_history(model, tmp_path, ax):
    lone = model.select(model.front_.index[0])
    assert names_written(lone, tmp_path, X, Y) == {name[:-4] for name in PICTURES} - {"history"}
    assert "no history" in report.plot_operators(lone, ax=ax).texts[0].get_text()


def test_six_objectives_and_no_pick(tmp_path, ax):
    objectives = ("error", "correlation", "regularization", "brier", "n_features", "n_parameters")
    model = EvoEnsembleClassifier(objectives=objectives, constraints="error <= 0", **QUICK)
    with pytest.warns(UserWarning, match="No ensemble meets"):
        model.set_params(n_generations=0).fit(X, Y)
    assert names_written(model, tmp_path, X, Y) == {"front", "history"}
    report.plot_front(model, front="networks", ax=ax)
    assert len(ax.get_xticks()) == 6 and "none meets" in ax.get_title()


def test_many_classes_and_members_that_are_not_networks(tmp_path):
    X, y = make_blobs(260, 1, centers=26, random_state=0)
    members = [LogisticRegression(max_iter=1000)]
    model = EvoEnsembleClassifier(members=members, **QUICK | {"n_generations": 0}).fit(X, y)
    assert len(names_written(model, tmp_path, X, y)) == len(PICTURES)


def test_a_plot_makes_its_own_axes(model):
    ax = report.plot_history(model)
    assert ax.figure.number in pyplot.get_fignums()
    pyplot.close(ax.figure)


def test_mistakes_are_named(model, ax):
    for call, message in [
        (lambda: report.plot_front(model, ["eror", "n_parameters"]), "Did you mean 'error'"),
        (lambda: report.plot_front(model, ["error"]), "two or more"),
        (lambda: report.plot_front(model, front="network"), "Did you mean 'networks'"),
        (lambda: report.plot_history(model, "eror"), "Did you mean 'error'"),
        (lambda: report.plot_residuals(model, X, Y), "regressor"),
        (lambda: report.plot_fit(model, pd.DataFrame({"a": ["b"]}), [0]), "numeric columns"),
        (lambda: report.plot_effect(model, X, "<scrip>"), "Did you mean '<script>'"),
        (lambda: report.plot_effect(model, X, 0, label="c", ax=ax), "class"),
        (lambda: report.plot_contributions(model, X, 150), "no row 150"),
        (lambda: report.plot_overlaid_fronts({}), "at least one model"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(NotFittedError):
        report.plot_front(EvoEnsembleClassifier())
