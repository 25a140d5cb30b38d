"""Test loss against `time_limit`, drawn to runs/out/loss_against_time.png."""

import pandas as pd
from common import OUT, evolved, geometric_mean, load_table, parser, peer_losses, show, split, trial
from matplotlib.figure import Figure

LIMITS = (1, 4, 16, 64)
TABLES = ["vehicle", "credit-g", "concrete", "california-housing", "letter"]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--tables", nargs="+", default=TABLES)
    options = arguments.parse_args()
    catboost, losses, times = peer_losses(options.data)["catboost"], {}, {}
    for name in options.tables:
        X, y, classify = load_table(options.data, f"suite/{name}")
        parts = split(X, y, classify)
        results = [trial(evolved(classify, time_limit=t), parts, classify) for t in LIMITS]
        label = f"{name} ({len(parts[0]):,} rows)"
        losses[label] = [loss / catboost[name] for loss, _ in results]
        times[label] = [seconds for _, seconds in results]
    table = pd.DataFrame(losses, index=LIMITS)
    table["geometric mean"] = geometric_mean(table.T)
    show(table.T, "time_limits")
    show(pd.DataFrame(times, index=LIMITS).T)
    figure = Figure((7.5, 4), layout="constrained")
    axes = figure.subplots()
    axes.axhline(1, color="grey", linewidth=1)
    for (label, column), marker in zip(table.items(), "osD^vP*X<>" * 2, strict=False):
        axes.plot(column, marker=marker, label=label)
    axes.set(xscale="log", xlabel="time_limit (seconds)", ylabel="test loss over CatBoost's")
    axes.set_xticks(LIMITS, map(str, LIMITS))
    axes.minorticks_off()
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(OUT / "loss_against_time.png", dpi=110)


if __name__ == "__main__":
    main()
