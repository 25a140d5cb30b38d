"""`explain` per row, and against shap's permutation explainer at equal agreement.

The reference is shap with 1,000 training rows as its background. "distance" is the root mean
squared difference from it, over its own root mean square; the reference's noise is a floor for
both. shap gets ever more background rows, other than the reference's, until it is as near as
`explain`, and its time is interpolated there. If it never is, the speed-up is a lower bound.
"""

import numpy as np
import pandas as pd
from scipy.special import logit

from runs.benchmarks.common import (
    Parser,
    best_seconds,
    evolved,
    installed,
    load_split,
    show,
    sized,
    tabulate,
    timed,
)

# Background rows, and permutations that each run forwards and backwards.
REFERENCE = (1000, 4)
EFFORTS = [(4, 1), (8, 1), (16, 1), (32, 1), (32, 2), (64, 2), (128, 2), (256, 4)]


def shap_explainer(model, parts, n_rows):
    """A function from an effort and a start among the training rows to the test rows' values."""
    import shap

    table = pd.concat([parts.X_test[:n_rows], parts.X.sample(frac=1, random_state=0)])
    texts = {name: pd.Categorical(table[name]) for name in table.select_dtypes(exclude="number")}
    cells = table.assign(**{name: each.codes for name, each in texts.items()}).to_numpy(float)

    def output(rows):
        X = pd.DataFrame(rows, columns=table.columns)
        for name, each in texts.items():
            X[name] = pd.Categorical.from_codes(X[name].astype(int), dtype=each.dtype)
        if not parts.classify:
            return model.predict(X)
        return logit(model.predict_proba(X)[:, -1].astype(float).clip(1e-12, 1 - 1e-12))

    def explain(n_background, n_permutations, start):
        masker = shap.maskers.Independent(cells[n_rows + start :][:n_background], n_background)
        explainer = shap.PermutationExplainer(output, masker, seed=start)
        n_calls = n_permutations * (2 * table.shape[1] + 1)
        return explainer(cells[:n_rows], max_evals=n_calls, silent=True).values

    return explain


def measure(name, options):
    parts = load_split(name)
    model, many = evolved(parts.classify).fit(parts.X, parts.y), parts.X_test[: sized(500, 4)]
    label = model.classes_[-1] if parts.classify else None
    ms = 1000 * best_seconds(model.explain, many, label, repeats=1) / len(many)
    row = {"table": name, "ms per row": ms}
    if options.rows and installed("shap"):
        with_shap = shap_explainer(model, parts, options.rows)
        n_background, n_permutations = sized(REFERENCE, (16, 1))
        n_background = min(n_background, len(parts.y) // 2)
        reference = with_shap(n_background, n_permutations, 0)

        def distance(values):
            return np.linalg.norm(values - reference) / np.linalg.norm(reference)

        own = model.explain(parts.X_test[: options.rows], label).to_numpy()[:, :-1]
        row["distance"] = distance(own)
        tried = []
        for effort in sized(EFFORTS, EFFORTS[:1]):
            values, seconds = timed(with_shap, *effort, n_background)
            tried.append((distance(values), 1000 * seconds / options.rows))
            if tried[-1][0] <= row["distance"]:
                break
        row |= {"shap distance": tried[-1][0], "shap background": effort[0]}
        last_two = np.log(sorted(tried[-2:])).T
        row["shap ms per row"] = np.exp(np.interp(np.log(row["distance"]), *last_two))
        row["speed-up"] = row["shap ms per row"] / ms
    return row


def main():
    arguments = Parser(__doc__, ["adult"])
    arguments.add_argument("--rows", type=int, default=20, help="for shap; 0 skips it")
    options = arguments.parse_args()
    show(tabulate("explain_speed", (measure(name, options) for name in options.tables)))


if __name__ == "__main__":
    main()
