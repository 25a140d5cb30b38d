"""The pick and the front's small points on the suite: test loss and time over CatBoost's.

It also draws loss against size. "at N" is the point that select(where="n_parameters <= N") gives.
Trees count a number per leaf value and two per split; CatBoost's tables of categories are left out.
"""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from runs.benchmarks.common import (
    SIZES,
    Parser,
    evolved,
    geometric_mean,
    installed,
    load_split,
    losses_by_size,
    out_path,
    peer_scores,
    summarise,
    tabulate,
    trial,
)
from runs.benchmarks.peers import catboost_trial, for_lightgbm, lightgbm, lightgbm_size

PEERS = {"catboost": ("CatBoost", "s"), "lightgbm": ("LightGBM", "D")}


def measure(name, settings, refit_peers):
    parts, peers = load_split(name), peer_scores().loc[name].drop("study", errors="ignore")
    loss, seconds = trial(model := evolved(parts.classify, **settings), parts)
    losses = {"pick": loss, **losses_by_size(model, parts), "lightgbm": peers["lightgbm"]}
    row = {
        "table": name,
        "loss": loss,
        "pick size": model.tradeoffs_.loc[model.pick_, "n_parameters"],
        **{f"{point} over catboost": own / peers["catboost"] for point, own in losses.items()},
        "pick over autogluon": loss / peers["autogluon"],
        "pick over best peer": loss / peers.min(),
        "seconds": seconds,
    }
    if refit_peers and installed("catboost"):
        _, row["catboost seconds"], row["catboost size"] = catboost_trial(parts)
        row["time over catboost"] = seconds / row["catboost seconds"]
    if refit_peers and installed("lightgbm"):
        trees = lightgbm(parts.classify).fit(for_lightgbm(parts).X, parts.y)
        row["lightgbm size"] = lightgbm_size(trees)
    return row


def draw(table, before=None):
    figure = Figure((7.5, 4.2), layout="constrained")
    axes, known = figure.subplots(), {"catboost over catboost": 1}
    curves = [("evoens", table, dict(color="tab:blue"))]
    if before is not None:
        curves.insert(0, ("evoens, earlier", before, dict(color="grey", linestyle="--")))
    for label, own, style in curves:
        known |= (means := geometric_mean(own)).to_dict()
        sizes = [size for size in SIZES if size < means["pick size"]]
        losses = means[[*(f"at {size} over catboost" for size in sizes), "pick over catboost"]]
        axes.plot([*sizes, means["pick size"]], losses, marker="o", label=label, **style)
    for peer, (label, marker) in PEERS.items():
        if f"{peer} size" in known:
            point = known[f"{peer} size"], known[f"{peer} over catboost"]
            axes.plot(*point, marker, color="black", label=label)
    axes.axhline(1, color="lightgrey", linewidth=1, zorder=0)
    axes.set(xscale="log", xlabel="stored numbers", ylabel="test loss over CatBoost's")
    axes.set_title(f"Geometric means over {len(table)} tables; a curve ends at the pick")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.legend(frameon=False)
    figure.savefig(out_path("suite", ".png"), dpi=110)


def main():
    arguments = Parser(__doc__, "suite")
    arguments.add_argument("--time-limit", type=float)
    arguments.add_argument("--keep-rows", action="store_true")
    arguments.add_argument("--members", nargs="+", help="such as: rbf mlp trees")
    arguments.add_argument("--no-peers", action="store_true", help="skip their times and sizes")
    arguments.add_argument("--before", type=Path, help="an earlier run's CSV, for a second curve")
    arguments.add_argument("--redraw", action="store_true", help="only read the last run's CSV")
    options = arguments.parse_args()
    given = {name: getattr(options, name) for name in ("time_limit", "keep_rows", "members")}
    settings = {name: value for name, value in given.items() if value}
    if options.redraw:
        table = pd.read_csv(out_path("suite", ".csv"), index_col=0)
    else:
        rows = (measure(name, settings, not options.no_peers) for name in options.tables)
        table = tabulate("suite", rows)
    summarise(table)
    draw(table, options.before and pd.read_csv(options.before, index_col=0).loc[table.index])


if __name__ == "__main__":
    main()
