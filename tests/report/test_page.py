import shlex
import shutil

import numpy as np
import pytest

import evoens
from evoens import EvoEnsembleClassifier, Objective
from evoens.data.synthetic import banana
from evoens.report import evaluate, write_report

QUICK = dict(population_size=6, cv=2, n_jobs=1)
MARKUP = "</script><b>$x^$</b> %{x} &amp;"
X, Y = banana(150)


@pytest.fixture(scope="module")
def model():
    objectives = ("error", "correlation", Objective(lambda c: np.log(c.n_parameters), MARKUP))
    settings = dict(objectives=objectives, constraints="error <= 0.65", n_generations=3)
    return EvoEnsembleClassifier(**settings, **QUICK).fit(X, Y)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium or google-chrome on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def open_report(browser, tmp_path):
    """Every test also checks that the page stays offline and its console empty."""
    page, path = browser.new_page(viewport={"width": 1300, "height": 900}), tmp_path / "report.html"
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))

    def open_report(model, **options):
        write_report(model, path, **options)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert set(requests) == {path.as_uri()}
    assert complaints == []


def hover(page, id):
    """Move the mouse onto a point, and wait for its label."""
    page.locator("#plot").scroll_into_view_if_needed()
    box = page.evaluate(
        """id => [...document.querySelectorAll("#plot .scatterlayer .point")]
            .find(node => node.__data__.data.id === id).getBoundingClientRect().toJSON()""",
        int(id),
    )
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    label = page.locator("#plot .hovertext", has_text=f"id {id}")
    label.wait_for()
    return label.text_content()


def click(page, id):
    hover(page, id)
    page.mouse.down()
    page.mouse.up()
    page.locator("#details h2", has_text=str(id)).wait_for()


def first_cells(page, table):
    return page.locator(f"{table} tbody td:first-child").all_inner_texts()


def test_a_click_gives_the_members_and_the_lines_that_pick_the_point(model, open_report, tmp_path):
    (run := tmp_path / 'it\'s a "run" <i>').mkdir()
    model.save(run / "model.evoens")
    holdout = evaluate(model, *banana(200, random_state=1), Y)
    page, id = open_report(model, holdout=holdout, run=run), model.tradeoffs_.index[-1]
    assert page.inner_text("#details h2") == f"Ensemble {model.pick_} (the pick)"
    assert id != model.pick_
    label = hover(page, id)
    assert f"error: {model.tradeoffs_.error[id]:#.4g}" in label and f"{MARKUP}: " in label
    click(page, id)
    assert first_cells(page, "#members") == list(map(str, model.members_of(id).index))
    command = ["evoens", "predict", str(run), "TABLE", "--pick", str(id)]
    assert shlex.split(page.inner_text("#command")) == command
    exec(page.inner_text("#python"), names := {"evoens": evoens})
    assert names["model"].pick_ == id
    interval = "{value:#.4g} [{low:#.4g}, {high:#.4g}]".format(
        **holdout["points"][str(id)]["log_loss"]
    )
    assert interval in page.inner_text("#details")
    assert interval in page.inner_text("#points tr.chosen")
    assert first_cells(page, "#points")[-1] == "baseline"


def test_axes_can_be_chosen_and_names_stay_text(model, open_report):
    page = open_report(model)
    assert page.text_content("#plot .xtitle") == MARKUP
    assert page.locator("main b").count() == 0
    page.select_option("#x", "n_parameters")
    page.select_option("#colour", "")
    assert page.evaluate("plot.layout.xaxis.type") == "log"
    drawn = page.evaluate("plot.data.find(trace => trace.name === 'ensemble').x")
    assert sorted(drawn) == sorted(model.tradeoffs_.n_parameters)
    assert page.evaluate("plot.layout.shapes.map(shape => shape.y0)") == [0.65]
    page.uncheck("#x-log")
    assert page.evaluate("plot.layout.xaxis.type") == "linear"
    page.select_option("#tracked", MARKUP)
    assert page.evaluate("byId('history').data[0].y") == model.history_[MARKUP].tolist()


def test_stepping_shows_each_generations_front(model, open_report):
    page, trace = open_report(model), model.trace_
    for generation in (2, 1, 0):
        page.click("#previous")
        front = trace[(trace.generation == generation) & trace.on_front]
        assert first_cells(page, "#points") == list(map(str, front.id))
    assert "cannot be compared between generations" in page.inner_text("#caption")
    for row, id in zip(page.locator("#points tbody tr").all(), front.id, strict=True):
        row.click()
        assert ("cannot be picked" in page.inner_text("#details")) == (
            id not in model.population_.index
        )
    page.press("#generation", "End")
    assert first_cells(page, "#points") == list(map(str, model.front_.index))
    click(page, id := model.front_.correlation.idxmin())
    assert page.inner_text("#command").endswith(f"--pick {id}")


@pytest.mark.filterwarnings("ignore:Point .* constraints")
def test_models_without_a_history_or_without_scores(model, open_report):
    for small in (model.select(), model.select(model.front_.index[0]), model.with_weights([1] * 6)):
        page = open_report(small)
        assert first_cells(page, "#points") == [f"{small.pick_} (pick)"]
        assert page.is_hidden("#stepper") and page.is_hidden("#progress")
        page.select_option("#front", "networks")
        assert [int(text.split()[0]) for text in first_cells(page, "#points")] == [
            *small.front_.index
        ]


def test_a_model_without_a_pick(open_report):
    with pytest.warns(UserWarning, match="No ensemble meets"):
        model = EvoEnsembleClassifier(constraints="error <= 0", n_generations=0, **QUICK).fit(X, Y)
    page = open_report(model)
    assert "none was picked" in page.inner_text("#summary")
    click(page, model.tradeoffs_.index[0])
    assert "does not meet the constraints" in page.inner_text("#details")
