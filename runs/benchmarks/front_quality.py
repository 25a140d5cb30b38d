"""Hypervolume of test loss against model bytes: `tradeoffs_` and Optuna's search over LightGBM.

Optuna gets the time that evoens took. It scores on a fifth of the training rows, and the models
of its front are then refitted on all of them, outside its time. Bytes are those of the saved file.
The box runs from the best loss seen to a constant predictor's, and in logs from 1 kB to 100 MB.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pymoo.indicators.hv import HV

from runs.benchmarks.common import (
    Parser,
    constant_loss,
    evolved,
    held_out_loss,
    installed,
    load_split,
    split,
    summarise,
    tabulate,
    trial,
)
from runs.benchmarks.peers import for_lightgbm, lightgbm


def evoens_points(model, parts):
    with TemporaryDirectory() as folder:
        for key in model.tradeoffs_.index:
            point, path = model.select(key), Path(folder) / "point.evoens"
            point.save(path)
            yield held_out_loss(point, parts), path.stat().st_size


def optuna_points(parts, seconds):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    parts = for_lightgbm(parts)
    inner = split(parts.X, parts.y, parts.classify, share=0.2)

    def score(settings, rows):
        model = lightgbm(rows.classify, **settings)
        return trial(model, rows)[0], len(model.booster_.model_to_string())

    def objective(attempt):
        attempt.suggest_int("n_estimators", 1, 500, log=True)
        attempt.suggest_int("num_leaves", 2, 128, log=True)
        attempt.suggest_float("learning_rate", 0.02, 1, log=True)
        attempt.suggest_int("min_child_samples", 2, 50, log=True)
        attempt.suggest_float("colsample_bytree", 0.4, 1)
        return score(attempt.params, inner)

    sampler = optuna.samplers.TPESampler(seed=0)
    study = optuna.create_study(directions=["minimize"] * 2, sampler=sampler)
    study.optimize(objective, timeout=seconds)
    return [score(best.params, parts) for best in study.best_trials]


def measure(name, seed):
    parts = load_split(name, seed)
    seconds = trial(model := evolved(parts.classify), parts)[1]
    fronts = {"evoens": np.array(list(evoens_points(model, parts)))}
    if installed("optuna") and installed("lightgbm"):
        fronts["optuna"] = np.array(optuna_points(parts, seconds))
    best, worst = min(points[:, 0].min() for points in fronts.values()), constant_loss(parts)
    row = {"table": name, "seconds": seconds}
    for label, (losses, sizes) in ((label, points.T) for label, points in fronts.items()):
        scaled = np.c_[(losses - best) / (worst - best), np.maximum(np.log10(sizes) - 3, 0) / 5]
        row[f"{label} hypervolume"] = HV(ref_point=np.ones(2))(scaled)
        row[f"{label} fewest bytes"] = sizes.min()
    if "optuna" in fronts:
        row["optuna over evoens"] = row["optuna hypervolume"] / row["evoens hypervolume"]
    return row


def main():
    arguments = Parser(__doc__, "suite")
    arguments.add_argument("--seed", type=int, default=0, help="of the split")
    options = arguments.parse_args()
    summarise(tabulate("front_quality", (measure(name, options.seed) for name in options.tables)))


if __name__ == "__main__":
    main()
