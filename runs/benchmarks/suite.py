"""The default model on the 18 suite tables: loss against the peers, time against CatBoost's.

"tenth" is the lowest test loss among points with at most a tenth of the pick's parameters, over
the pick's. "tenth by search" is that of the point that `select(where=...)` gives for that size.
"""

import resource

import pandas as pd
from common import (
    catboost_trial,
    evolved,
    geometric_mean,
    load_table,
    parser,
    peer_losses,
    show,
    split,
    suite_names,
    test_loss,
    trial,
)


def small_points(model, X, y, classify, loss):
    limit = model.tradeoffs_.loc[model.pick_, "n_parameters"] / 10
    ids = model.tradeoffs_.index[model.tradeoffs_["n_parameters"] <= limit]
    ratios = [test_loss(model.select(key), X, y, classify) / loss for key in ids]
    return {"tenth": min(ratios), "tenth by search": ratios[0]}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--no-catboost", action="store_true", help="do not time CatBoost")
    options = arguments.parse_args()
    peers, rows, splits = peer_losses(options.data), {}, {}
    for name in suite_names(options.data):
        X, y, classify = load_table(options.data, f"suite/{name}")
        parts, model = split(X, y, classify), evolved(classify)
        loss, seconds = trial(model, parts, classify)
        splits[name] = parts, classify
        rows[name] = {
            "loss": loss,
            "over catboost": loss / peers.loc[name, "catboost"],
            "over autogluon": loss / peers.loc[name, "autogluon"],
            **small_points(model, parts[1], parts[3], classify, loss),
            "seconds": seconds,
        }
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")
    table = pd.DataFrame(rows).T
    if not options.no_catboost:
        table["catboost seconds"] = [catboost_trial(*splits[name])[1] for name in table.index]
        table["time over catboost"] = table["seconds"] / table["catboost seconds"]
    print(f"Beats CatBoost on {(table['over catboost'] < 1).sum()} of {len(table)} tables.")
    for column in ("tenth", "tenth by search"):
        print(f"{column}: within 5% on {(table[column] <= 1.05).sum()} tables.")
    table.loc["geometric mean"] = geometric_mean(table)
    show(table, "suite")


if __name__ == "__main__":
    main()
