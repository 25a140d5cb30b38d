import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils import Bunch

from evoens.data import synthetic
from evoens.data.sources import BUNDLED, load_table


@pytest.mark.parametrize("name", synthetic.SYNTHETIC)
def test_synthetic_problems_follow_their_seed(name):
    X, y = synthetic.SYNTHETIC[name](60, random_state=3)
    table = load_table(name, n_samples=60, random_state=3)
    pd.testing.assert_frame_equal(table.X, X)
    pd.testing.assert_series_equal(table.y, y)
    assert len(X) == 60
    assert not X.equals(synthetic.SYNTHETIC[name](60, random_state=4)[0])


@pytest.mark.parametrize(
    ("name", "rule", "margin"),
    [
        ("overlap", lambda X: X.x1 + X.x2 > 0, 0.75 * np.sqrt(2)),
        ("bumpy", lambda X: X.x2 > 0.5 * np.sin(np.pi * X.x1), 0.5 / 0.4),
        ("relevance", lambda X: X.x1 > 0, 0.6 / 0.45),
    ],
)
def test_best_rules_reach_the_closed_form_error(name, rule, margin):
    X, y = synthetic.SYNTHETIC[name](40_000)
    assert y.mean() == 0.5
    assert (rule(X) != y).mean() == pytest.approx(norm.cdf(-margin), abs=0.005)


@pytest.mark.parametrize("name", ["synth", "banana"])
def test_curved_problems_beat_a_line(name):
    train, test = synthetic.SYNTHETIC[name](3000, 0), synthetic.SYNTHETIC[name](3000, 1)
    line, curve = (
        model.fit(*train).score(*test) for model in (LogisticRegression(), KNeighborsClassifier(40))
    )
    assert line + 0.01 < curve < 0.97


def test_sinc_is_sin_x_over_x():
    X, y = synthetic.sinc(noise=0)
    np.testing.assert_allclose(y, np.sin(X.x1) / X.x1, atol=1e-12)


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_tables_match_scikit_learn(name):
    bunch, table = getattr(datasets, f"load_{name}")(), load_table(name)
    np.testing.assert_array_equal(table.frame.drop(columns="target"), bunch.data)
    assert table.kinds["target"] == ("number" if name == "diabetes" else "category")
    labels = bunch.target if name == "diabetes" else bunch.target_names[bunch.target].astype(str)
    assert table.y.tolist() == labels.tolist()
    assert set(table.dropped.values()) <= {"constant"}


@pytest.mark.parametrize("source", [31, "openml:31"])
def test_openml_by_id(monkeypatch, source):
    def fetch(data_id, as_frame):
        frame = pd.DataFrame({"x": [data_id, 2.5], "class": pd.Categorical(["1", "2"])})
        return Bunch(frame=frame, target_names=["class"])

    monkeypatch.setattr(datasets, "fetch_openml", fetch)
    table = load_table(source)
    assert (table.X.x.tolist(), table.y.tolist()) == ([31, 2.5], ["1", "2"])
    assert load_table(source, target="x").features == ["class"]


def test_a_file_wins_and_a_typo_gets_a_suggestion(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "iris").write_text("x,y\n1,2\n3,4\n")
    assert load_table("iris", target="y").y.tolist() == [2, 4]
    with pytest.raises(FileNotFoundError, match="Did you mean 'banana'"):
        load_table("bananna")
