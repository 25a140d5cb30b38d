"""Raw business tables: loss over the best peer's, TabArena's error, and time over CatBoost's.

The best peer is the best of AutoGluon, CatBoost and bagged LightGBM. TabArena's error is 1 - ROC
AUC for two classes, and otherwise the loss. Tables marked "unseen" had no part in tuning.
"""

import pandas as pd
from sklearn.metrics import roc_auc_score

from runs.benchmarks.common import (
    Parser,
    evolved,
    installed,
    load_split,
    loss_of,
    peer_scores,
    predictions,
    show,
    summarise,
    tabulate,
    timed,
)
from runs.benchmarks.peers import bagged_lightgbm_loss, catboost_trial

UNSEEN = {"bank_marketing", "hr_job_change", "miami_housing", "students_dropout"}
UNSEEN |= {"in_vehicle_coupon"}
ALSO_KEEPING_ROWS = {
    "amazon_employee_access"
}  # its signal is in rare values, which CatBoost stores


def arena_error(predicted, y):
    two_classes = predicted.shape[1:] == (2,)
    return 1 - roc_auc_score(y, predicted[:, 1]) if two_classes else loss_of(predicted, y)


def fit_and_predict(model, parts):
    return predictions(model.fit(parts.X, parts.y), parts.X_test, parts.classify)


def measure(name, options):
    parts, peers, limit, refits = load_split(name), peer_scores().loc[name], options.time_limit, {}
    bagged_catboost = peer_scores("arena_error").loc[name, "catboost-bag"]
    if options.lightgbm_budget:
        refitted, limit = timed(bagged_lightgbm_loss, parts)
        refits = {"lightgbm seconds": limit, "refitted lightgbm loss": refitted}
    skipped = options.no_catboost is not None and name in (options.no_catboost or [name])
    if not skipped and installed("catboost"):
        refits["catboost seconds"] = catboost_trial(parts)[1]
    for keep_rows in (False, True) if name in ALSO_KEEPING_ROWS else (False,):
        model = evolved(parts.classify, time_limit=limit, keep_rows=keep_rows)
        predicted, seconds = timed(fit_and_predict, model, parts)
        loss = loss_of(predicted, parts.y_test)
        row = {
            "table": name,
            "keep_rows": keep_rows,
            "unseen": name in UNSEEN,
            "loss": loss,
            "loss over best peer": loss / peers[["autogluon", "catboost", "lightgbm-bag"]].min(),
            "loss over catboost": loss / peers["catboost"],
            "loss over bagged lightgbm": loss / peers["lightgbm-bag"],
            "arena error over bagged catboost": arena_error(predicted, parts.y_test)
            / bagged_catboost,
            "seconds": seconds,
        }
        times = (peer for peer in ("catboost", "lightgbm") if f"{peer} seconds" in refits)
        yield row | refits | {f"time over {p}": seconds / refits[f"{p} seconds"] for p in times}


def main():
    arguments = Parser(__doc__, "business")
    arguments.add_argument(
        "--no-catboost", nargs="*", metavar="NAME", help="do not time it on these tables, or on any"
    )
    budget = arguments.add_mutually_exclusive_group()
    budget.add_argument("--time-limit", type=float)
    budget.add_argument("--lightgbm-budget", action="store_true", help="bagged LightGBM's time")
    options = arguments.parse_args()
    if options.lightgbm_budget and not installed("lightgbm"):
        arguments.error("--lightgbm-budget needs LightGBM.")
    table = tabulate("business", (row for name in options.tables for row in measure(name, options)))
    views = {"With the default keep_rows=False": table[~table["keep_rows"]]}
    if kept := ", ".join(table.index[table["keep_rows"]]):
        views[f"With keep_rows=True on {kept}"] = table[~table.index.duplicated(keep="last")]
    if table["unseen"].any():
        views["Unseen in tuning"] = table[table["unseen"]]
    for title, rows in views.items():
        print(f"\n{title}:", end="")
        summarise(rows)
    if (path := options.data / "business" / "published.tsv").exists():
        published = pd.read_csv(path, sep="\t", index_col="table").reindex(table.index.unique())
        show({"TabArena's published median on these tables": published.dropna(how="all").median()})


if __name__ == "__main__":
    main()
