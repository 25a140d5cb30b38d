"""The results of a run as the tables that users read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from evoens.ensemble.out_of_fold import OutOfFold
from evoens.ensemble.shelf import scores_of
from evoens.evolution.records import point_columns
from evoens.evolution.state import State
from evoens.objectives.pareto import farthest_points, normalised, pareto_ranks
from evoens.objectives.scorer import Scorer

MAX_POINTS = 32
LEAN_WITHIN = 0.01  # of the pick's expected error
_ROUND_SIZES = np.outer(10 ** np.arange(2, 7), [1, 3]).ravel()


def history_table(state: State) -> pd.DataFrame:
    table = pd.DataFrame(state.history)
    counts = [name for name in table if name.startswith(("made_", "survived_"))]
    return table.fillna(dict.fromkeys(counts, 0)).astype(dict.fromkeys(counts, int))


def trace_table(state: State) -> pd.DataFrame:
    sizes = [len(columns["id"]) for columns in state.trace]
    return pd.DataFrame(
        {"generation": np.repeat(np.arange(len(sizes)), sizes), **_joined(state.trace)}
    )


def networks_table(columns: dict[str, list[Any]], state: State) -> pd.DataFrame:
    table = pd.DataFrame(columns).set_index("id")
    born = {m.id: m.generation for m in state.everyone}
    return table.assign(generation=table.index.map(born)).sort_values("error", kind="stable")


def explored_table(state: State) -> pd.DataFrame:
    """Every ensemble that was scored."""
    return _ensembles_table(_joined(state.explored)).dropna(subset="error")


def tradeoffs_table(state: State, scorer: Scorer, known: OutOfFold) -> pd.DataFrame:
    """The front of ensembles, the pick first."""
    table = _ensembles_table(point_columns(state.points, scorer)).drop(columns="generation")
    scores = scores_of(state.points, scorer)
    gains: Any = [known.gain_from_twins(p.blend) * scorer.on_training_loss for p in state.points]
    # A student learns from every twin, so it shares the pick's gain.
    gains = np.where([bool(each.blend.student_folds) for each in state.points], gains[0], gains)
    expected = scores["error"] - np.abs(scores["error"]) * gains
    main = np.array([not each.blend.is_alternative for each in state.points]) | (
        table.index == table.index[0]
    )
    main &= scores.violation <= scores.violation[0]
    lean = leanest(np.where(main, expected, np.inf), table["n_parameters"], expected[0])
    table.insert(1, "expected_error", expected)
    table["lean"] = np.arange(len(table)) == lean
    kept, F = ~main, scorer.ensemble_space(scores)
    F[:, 0] = expected
    main[main] = (pareto_ranks(F[main]) == 0) | np.isin(np.flatnonzero(main), [0, lean])
    kept[np.flatnonzero(main)[_spread_out(F[main], [0, int(main[:lean].sum())])]] = True
    judged = scorer.minimised(scores, [scorer.judge])[:, 0]
    order = np.lexsort((judged, scores["error"], ~main, np.arange(len(table)) > 0))
    return table.iloc[order[kept[order]]]


def leanest(errors: Any, sizes: Any, best: float) -> int:
    """The position of the smallest point whose error is all but the `best`."""
    return int(np.where(errors <= best + LEAN_WITHIN * abs(best), sizes, np.inf).argmin())


def _joined(parts: Sequence[dict[str, list[Any]]]) -> dict[str, list[Any]]:
    return {name: [value for each in parts for value in each[name]] for name in parts[0]}


def _ensembles_table(columns: dict[str, list[Any]]) -> pd.DataFrame:
    table = pd.DataFrame(columns).set_index("id").astype({"n_parameters": int})
    return table.drop(
        columns=[n for n in ("threshold", "varies_with") if n in table and not table[n].any()]
    )


def _spread_out(F: np.ndarray, first: list[int]) -> np.ndarray:
    """At most MAX_POINTS positions and the pick: those that `select` is most often asked for."""
    if len(F) <= MAX_POINTS + 1:
        return np.arange(len(F))
    wanted = [*first, *F.argmin(axis=0).tolist()]
    for own in range(2, F.shape[1]):  # the most accurate at each value of the user's objectives
        front = np.flatnonzero(pareto_ranks(F[:, [0, own]]) == 0)
        count = min(len(front), 18 // (F.shape[1] - 2))
        wanted += front[farthest_points(normalised(F[front][:, [0, own]]), [0], count)].tolist()
    for within in F[:, 1] <= np.log(_ROUND_SIZES)[:, None] + 1e-9:
        wanted += [int(np.where(within, F[:, 0], np.inf).argmin())] * bool(within.any())
    return np.array(
        farthest_points(normalised(F), [*dict.fromkeys(wanted)][: MAX_POINTS + 1], MAX_POINTS + 1)
    )
