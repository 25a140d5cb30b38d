"""Hypervolume of test loss against model bytes: `tradeoffs_` and Optuna's search over LightGBM.

Optuna gets the time that evoens took. It scores on a fifth of the training rows, and the models
of its front are then refitted on all of them, outside its time. Bytes are those of the saved file.
The box runs from the best loss seen to a constant predictor's, and in logs from 1 kB to 100 MB.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import optuna
import pandas as pd
from common import evolved, load_table, parser, show, split, suite_names, test_loss, trial
from lightgbm import LGBMClassifier, LGBMRegressor
from pymoo.indicators.hv import HV
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import train_test_split


def evoens_points(model, X, y, classify):
    with TemporaryDirectory() as folder:
        for key in model.tradeoffs_.index:
            point, path = model.select(key), Path(folder) / "point.evoens"
            point.save(path)
            yield test_loss(point, X, y, classify), path.stat().st_size


def optuna_points(parts, classify, seconds):
    X, X_test = (t.set_axis(map(str, range(t.shape[1])), axis=1) for t in parts[:2])  # plain names
    y, y_test = parts[2:]
    X_fit, X_check, y_fit, y_check = train_test_split(X, y, test_size=0.2, random_state=0)

    def score(settings, X, y, X_scored, y_scored):
        model = (LGBMClassifier if classify else LGBMRegressor)(verbose=-1, **settings).fit(X, y)
        return test_loss(model, X_scored, y_scored, classify), len(model.booster_.model_to_string())

    def objective(attempt):
        attempt.suggest_int("n_estimators", 1, 500, log=True)
        attempt.suggest_int("num_leaves", 2, 128, log=True)
        attempt.suggest_float("learning_rate", 0.02, 1, log=True)
        attempt.suggest_int("min_child_samples", 2, 50, log=True)
        attempt.suggest_float("colsample_bytree", 0.4, 1)
        return score(attempt.params, X_fit, y_fit, X_check, y_check)

    sampler = optuna.samplers.TPESampler(seed=0)
    study = optuna.create_study(directions=["minimize"] * 2, sampler=sampler)
    study.optimize(objective, timeout=seconds)
    return [score(best.params, X, y, X_test, y_test) for best in study.best_trials]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0, help="of the split")
    options = arguments.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    rows = {}
    for name in suite_names(options.data):
        X, y, classify = load_table(options.data, f"suite/{name}")
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        parts, model = split(X, y, classify, options.seed), evolved(classify)
        seconds = trial(model, parts, classify)[1]
        fronts = {
            "evoens": np.array(list(evoens_points(model, parts[1], parts[3], classify))),
            "optuna": np.array(optuna_points(parts, classify, seconds)),
        }
        worst = trial(DummyClassifier() if classify else DummyRegressor(), parts, classify)[0]
        best = min(points[:, 0].min() for points in fronts.values())
        rows[name] = {"seconds": seconds}
        for label, (losses, sizes) in ((label, points.T) for label, points in fronts.items()):
            scaled = np.c_[(losses - best) / (worst - best), np.maximum(np.log10(sizes) - 3, 0) / 5]
            rows[name][f"{label} hypervolume"] = HV(ref_point=np.ones(2))(scaled)
            rows[name][f"{label} fewest bytes"] = sizes.min()
    table = pd.DataFrame(rows).T
    show(table, "front_quality")
    print(f"evoens leads on {(table['evoens hypervolume'] > table['optuna hypervolume']).sum()}.")


if __name__ == "__main__":
    main()
