import shlex
import shutil
from contextlib import chdir

import numpy as np
import pytest

from evoens import EvoEnsembleClassifier, Objective, load
from evoens.data.synthetic import banana
from evoens.report import write_report
from evoens.storage.run_folder import RunFolder
from tests.report.loans import GAP, MARKUP
from tests.support.commands import ROOT

RUN = 'it\'s a "run" <i>'
DESKTOP, PHONE = {"width": 1300, "height": 900}, {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium or google-chrome on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="module")
def report(fair, fair_scores, tmp_path_factory):
    """Its run folder is named by a relative path."""
    with chdir(folder := tmp_path_factory.mktemp("page")):
        (folder / RUN).mkdir()
        fair.save(folder / RUN / "model.evoens")
        write_report(fair, "report.html", fair_scores, RUN, target=MARKUP, table="loans.csv")
    return folder / "report.html"


@pytest.fixture(scope="module")
def visit(browser):
    """It also checks that every page stays offline and its console empty."""
    paths, requests, complaints = set(), set(), []

    def visit(path, viewport=DESKTOP, **options):
        page = browser.new_page(viewport=viewport, **options)
        page.on("request", lambda request: requests.add(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        paths.add(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield visit
    assert requests == paths
    assert complaints == []


@pytest.fixture(scope="module")
def loaded(visit, report):
    return visit(report, permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def page(loaded):
    """Loading plotly is slow, so tests share a page, which is put back to its first view."""
    loaded.emulate_media(media="screen")
    loaded.set_viewport_size(DESKTOP)
    loaded.evaluate("dispatchEvent(new Event('afterprint'))")
    loaded.select_option("#front", "ensembles")
    return loaded


@pytest.fixture
def open_report(visit, tmp_path):
    def open_report(model, **options):
        write_report(model, tmp_path / "report.html", **options)
        return visit(tmp_path / "report.html")

    return open_report


def centre(page, id):
    page.evaluate("plot.scrollIntoView({block: 'center'})")
    box = page.evaluate(
        """id => [...document.querySelectorAll("#plot .scatterlayer .point")]
            .find(node => node.__data__.data?.id === id).getBoundingClientRect().toJSON()""",
        int(id),
    )
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def chosen(page):
    return int(page.inner_text("#details h2").split()[1])


def click(page, id):
    """Where points coincide, each further click takes the next."""
    place, seen = centre(page, id), []
    while id not in seen and len(seen) == len(set(seen)):
        page.mouse.click(*place)
        seen.append(chosen(page))
    assert seen[-1] == id
    return seen


def listed(page, table="#points"):
    cells = page.locator(f"{table} tbody td:first-child").all_inner_texts()
    return [int(text.split()[0]) for text in cells]


def is_inside(page, inner, outer):
    a, b = (page.locator(each).bounding_box() for each in (inner, outer))
    return b["y"] - 1 <= a["y"] and a["y"] + a["height"] <= b["y"] + b["height"] + 1


def test_it_opens_with_the_result_in_words_and_names_stay_text(page, fair, fair_scores):
    assert page.title() == f"Predicting “{MARKUP}” (one of 2 classes) from loans.csv"
    scores, summary = fair_scores["points"][str(fair.pick_)], page.inner_text("#summary")
    for name in ("error_rate", GAP):
        assert f"{scores[name]['value']:#.4g} [" in summary
    assert "better than the baseline" in summary and f"constraint {GAP} <= 0.1" in summary
    assert MARKUP in page.inner_text("#importances") and page.locator("body b").count() == 0
    assert page.text_content("#plot .xtitle") == GAP
    assert page.evaluate("shortlist.offsetTop") < DESKTOP["height"]
    assert all(word in page.inner_text("body") for word in ("“nsga2”", "Twins", "is dominated if"))
    page.locator("#shortlist tbody tr", has_text="lean").click()
    assert chosen(page) == fair.select("lean").pick_


def test_a_click_on_its_centre_chooses_every_point_of_the_front(page, fair):
    points, drawn = fair.tradeoffs_, page.evaluate("plot.data.flatMap(each => each.customdata)")
    assert {point["id"] for point in drawn} - set(points.index)  # grey ones lie about
    for id in points.index:
        page.mouse.click(5, 5)
        places = points.loc[click(page, id), [GAP, "error"]]
        assert np.allclose(places, places.iloc[0], rtol=0.02)
    page.mouse.move(*centre(page, id))
    assert f"{GAP}: " in page.inner_text("#tip") and "held-out error_rate" in page.inner_text(
        "#tip"
    )


def test_choosing_a_point_moves_no_other(page, fair):
    ranges = "[plot._fullLayout.xaxis.range, plot._fullLayout.yaxis.range]"
    before = page.evaluate(ranges)
    for id in (
        *fair.tradeoffs_[[GAP, "error"]].idxmin(),
        *fair.tradeoffs_[[GAP, "error"]].idxmax(),
    ):
        click(page, id)
        assert page.evaluate(ranges) == before


def test_headings_sort_and_the_chosen_row_comes_into_view(page, fair, fair_scores):
    page.add_style_tag(content="@media screen { #points { max-height: 200px } }")
    for column, values in (
        ("n_parameters", fair.tradeoffs_["n_parameters"].to_dict()),
        (
            "held-out log_loss",
            {int(k): v["log_loss"]["value"] for k, v in fair_scores["points"].items()},
        ),
    ):
        for falling in (False, True):
            page.click(f'#points th[data-column="{column}"]')
            order = [values[id] for id in listed(page)]
            assert order == sorted(order, reverse=falling) and len(order) == len(fair.tradeoffs_)
    for id in (listed(page)[-1], listed(page)[0]):
        click(page, id)
        assert is_inside(page, "#points tr.chosen", "#points")


def test_held_out_scores_are_axes_and_a_log_axis_says_what_it_drops(page, fair, fair_scores):
    page.select_option("#y", f"held-out {GAP}")
    page.select_option("#x", "n_corrections")
    pick = page.evaluate("plot.data.find(trace => trace.name === 'the pick')")
    assert pick["y"] == [fair_scores["points"][str(fair.pick_)][GAP]["value"]]
    assert page.evaluate("plot.layout.shapes.map(shape => shape.y0)") == [0.1]
    assert "log axis" not in page.inner_text("#explorer")
    page.click("#x-log")
    assert "n_corrections at or below zero cannot be shown" in page.inner_text("#left-out")


def test_points_that_break_a_constraint_look_different(page, fair):
    page.select_option("#x", "n_parameters")
    for trace in page.evaluate("plot.data.filter(each => each.customdata.length)"):
        crossed = trace["marker"]["symbol"] == "x-thin"
        assert {point["feasible"] for point in trace["customdata"]} == {not crossed}
    click(page, fair.tradeoffs_["feasible"].idxmin())
    assert "does not meet the constraints" in page.inner_text("#details")
    assert "breaks a constraint" in page.inner_text("#points tr.chosen")


def test_the_history_ends_at_the_pick_and_shows_both_hypervolumes(page, fair):
    (line,) = page.evaluate("byId('pick-history').data")  # alone, so its gain fills the height
    assert line["y"][-1] == fair.tradeoffs_["error"][fair.pick_]
    volumes = fair.history_[["hypervolume", "ensemble_hypervolume"]].T.to_numpy().tolist()
    assert page.evaluate("byId('history').data.map(each => each.y)") == volumes
    page.click("#tracked")
    page.select_option("#tracked", "error")
    lines = {each["name"]: each["y"] for each in page.evaluate("byId('history').data")}
    assert lines["best network, ignoring the constraints"] == fair.history_["error"].tolist()
    allowed = fair.trace_.query("feasible").groupby("generation")["error"].min()
    best = lines.get("best network that meets the constraints", [])
    assert [value for value in best if value is not None] == allowed.tolist()


def test_the_copied_lines_work_from_any_folder(page, report, fair):
    click(page, id := fair.tradeoffs_.index[1])
    copied = []
    for name in ("command", "python"):
        page.click(f"#{name} + button")
        page.locator(f"#{name} + button", has_text="Copied").wait_for()
        copied.append(page.evaluate("navigator.clipboard.readText()"))
    run = str(report.parent / RUN)
    assert shlex.split(copied[0]) == ["evoens", "predict", run, "TABLE", "--pick", str(id)]
    exec(copied[1], names := {})
    assert names["model"].pick_ == id


def test_the_parts_add_up_to_the_size(page, fair):
    for row, id in zip(page.locator("#points tbody tr").all(), listed(page), strict=True):
        row.click()
        cells = page.locator("#members td:last-child").all_inner_texts()
        *sizes, total = (int(text.replace(",", "")) for text in cells)
        assert sum(sizes) == total == fair.tradeoffs_["n_parameters"][id]
        assert (
            page.inner_text("#members").count("correction") == fair.tradeoffs_["n_corrections"][id]
        )


def test_corrections_are_listed(open_report):
    model = load(ROOT / "tests/stored_corrections/values.evoens")
    ((correction,),) = model.ensemble_.corrections
    row = open_report(model).locator("#members tr", has_text="correction")
    assert row.inner_text().endswith(f"{correction.n_parameters:,}")


def test_a_drag_zooms_without_choosing_and_a_click_keeps_the_zoom(page, fair):
    before, (x, y) = chosen(page), centre(page, id := fair.tradeoffs_["feasible"].idxmin())
    whole = page.evaluate("plot.layout.yaxis.range")
    page.mouse.move(x - 60, y - 60)
    page.mouse.down()
    page.mouse.move(x + 15, y + 15, steps=3)
    page.mouse.up()
    zoomed = page.evaluate("plot.layout.yaxis.range")
    assert zoomed != whole and chosen(page) == before
    click(page, id)
    assert page.evaluate("plot.layout.yaxis.range") == zoomed
    page.select_option("#front", "networks")  # which ends the zoom


def test_stepping_shows_each_generations_front_and_keeps_the_choice(page, fair):
    click(page, id := fair.tradeoffs_.index[1])
    page.click("#next")
    assert page.input_value("#front") == "ensembles"
    for generation in (2, 1, 0):
        page.click("#previous")
        front = fair.trace_.query(f"generation == {generation} and on_front")
        assert (listed(page), chosen(page)) == (list(front.id), id)
    assert "cannot be compared between generations" in page.inner_text("#caption")
    kept = {*fair.population_.index, *fair.front_.index}
    for row, network in zip(page.locator("#points tbody tr").all(), front.id, strict=True):
        row.click()
        assert ("cannot be picked" in page.inner_text("#details")) == (network not in kept)
    page.press("#generation", "End")
    assert (listed(page), chosen(page)) == (list(fair.front_.index), network)
    page.select_option("#front", "ensembles")
    assert chosen(page) == id


def test_paper_gets_every_row_whole_charts_and_no_controls(page):
    page.click("#points tbody tr:last-child")
    page.set_viewport_size({"width": 703, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert is_inside(page, "#points table", "#points") and page.is_visible("#points tfoot")
    assert page.locator("button:visible, select:visible, input:visible").count() == 0
    for part in page.locator("table, .main-svg").all():
        box = part.bounding_box()
        assert box["x"] + box["width"] <= 703


def test_a_phone_shows_every_column_and_a_swipe_scrolls(visit, report, fair):
    page = visit(report, PHONE, has_touch=True, is_mobile=True)
    edges = "[...document.querySelectorAll('td')].map(cell => cell.getBoundingClientRect().right)"
    assert max(page.evaluate(edges)) <= 390
    page.touchscreen.tap(*centre(page, id := fair.tradeoffs_["feasible"].idxmin()))
    assert chosen(page) == id
    (x, y), state = centre(page, id), "[scrollY, plot.layout.yaxis.range]"
    before, touches = page.evaluate(state), page.context.new_cdp_session(page)
    for kind, rise in [("Start", 0), *(("Move", 20 * n) for n in range(1, 8)), ("End", None)]:
        points = [] if rise is None else [{"x": x, "y": y - rise}]
        touches.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    page.wait_for_function("top => scrollY > top + 50", arg=before[0])
    assert page.evaluate(state)[1] == before[1]


@pytest.mark.filterwarnings("ignore:Point .* constraints")
def test_a_model_without_a_history_or_scores(fair, open_report):
    small = fair.with_weights([1] * 6)
    page = open_report(small, notice="Unfinished.", no_scores="Not scored.")
    assert listed(page) == [small.pick_]
    assert page.inner_text("#notice") == "Unfinished."
    assert "Not scored." in page.inner_text("#summary")
    assert page.is_hidden("#stepper") and page.is_hidden("#progress")
    page.select_option("#front", "networks")
    assert listed(page) == [*small.front_.index]


def test_a_run_of_the_first_format(open_report):
    folder = RunFolder(ROOT / "tests/stored_run")
    page = open_report(model := folder.read_model(), holdout=folder.read_holdout())
    assert "On 15 held-out rows" in page.inner_text("#summary") and page.is_hidden("#columns")
    click(page, model.tradeoffs_.index[-1])


def test_a_model_without_a_pick(open_report):
    objectives = ("error", Objective(lambda c: np.log(c.n_parameters), MARKUP))
    model = EvoEnsembleClassifier(objectives=objectives, constraints="error <= 0", n_generations=0)
    with pytest.warns(UserWarning, match="No ensemble meets"):
        model.set_params(population_size=4, cv=2, n_jobs=1).fit(*banana(100))
    page = open_report(model)
    assert "none was picked" in page.inner_text("#summary")
    assert page.text_content("#plot .xtitle") == MARKUP and page.locator("body b").count() == 0
    click(page, model.tradeoffs_.index[0])
    assert "does not meet the constraints" in page.inner_text("#details")
