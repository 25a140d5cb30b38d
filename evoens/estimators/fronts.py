"""The results of a run as the tables that users read."""

import numpy as np
import pandas as pd
from scipy.special import expit

from evoens.ensemble.shelf import Front
from evoens.evolution.state import State


def history_table(state: State) -> pd.DataFrame:
    table = pd.DataFrame(state.history)
    counts = [name for name in table if name.startswith(("made_", "survived_"))]
    return table.fillna(dict.fromkeys(counts, 0)).astype(dict.fromkeys(counts, int))


def trace_table(state: State) -> pd.DataFrame:
    sizes = [len(columns["id"]) for columns in state.trace]
    joined = {name: [v for each in state.trace for v in each[name]] for name in state.trace[0]}
    return pd.DataFrame({"generation": np.repeat(np.arange(len(sizes)), sizes), **joined})


def population_table(state: State) -> pd.DataFrame:
    table = pd.DataFrame(state.trace[-1]).set_index("id")
    table["generation"] = [member.generation for member in state.population]
    return table.sort_values("error", kind="stable")


def ensembles_table(front: Front, constrained: bool) -> pd.DataFrame:
    """Every ensemble that was scored."""
    table, ensembles = front.scores.frame(), front.ensembles
    table = table[list(dict.fromkeys(["error", "n_parameters", *table]))].assign(
        n_members=[len(ensemble.members) for ensemble in ensembles],
        n_twins=[len(ensemble.members[0]) for ensemble in ensembles],
        n_corrections=[len(ensemble.corrections) for ensemble in ensembles],
    )
    biases = np.array([ensemble.bias for ensemble in ensembles], float)
    if biases.shape[1] == 1 and biases.any():
        table["threshold"] = expit(-biases[:, 0])
    if constrained:
        table["feasible"] = front.scores.violation == 0
    return table
