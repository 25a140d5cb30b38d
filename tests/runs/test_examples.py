"""The scripts that users copy run as they are."""

import re
import runpy

import evoens
from tests.support.commands import ROOT


def example(name, folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    return runpy.run_path(str(ROOT / "runs" / f"{name}.py")), capsys.readouterr().out


def test_front_saves_a_small_model_and_a_plot(tmp_path, monkeypatch, capsys):
    names, _ = example("front", tmp_path, monkeypatch, capsys)
    small = evoens.load(tmp_path / "runs/out/small.evoens")
    assert small.score(names["X_test"], names["y_test"]) > 0.9
    assert (tmp_path / "runs/out/front.png").stat().st_size


def test_own_objective_holds_its_constraint(tmp_path, monkeypatch, capsys):
    names, out = example("own_objective", tmp_path, monkeypatch, capsys)
    assert len(names["frugal"].features_) <= 4
    assert float(out.split()[-1]) < 0.15


def test_schemes_all_beat_a_constant(tmp_path, monkeypatch, capsys):
    names, out = example("schemes", tmp_path, monkeypatch, capsys)
    errors = [float(each) for each in re.findall(r"\d\.\d{3}", out)]
    assert len(errors) == 6 and max(errors) < names["y_test"].std() / 2


def test_explain_prints_coverage_and_reasons(tmp_path, monkeypatch, capsys):
    _, out = example("explain", tmp_path, monkeypatch, capsys)
    assert 80 < int(re.search(r"interval: (\d+)%", out)[1]) < 99
    assert "bmi" in out and "base_value" in out


def test_the_readme_names_every_script():
    readme = (ROOT / "runs" / "README.md").read_text("utf-8")
    scripts = [*(ROOT / "runs").glob("*.py"), *(ROOT / "runs").glob("[bs]*/*.py")]
    assert [path.name for path in scripts if not re.search(rf"`{path.stem}(\.py)?`", readme)] == []
