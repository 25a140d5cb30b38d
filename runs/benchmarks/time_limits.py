"""Test loss against `time_limit`, as a table and a picture. Business tables work too."""

from matplotlib.figure import Figure

from runs.benchmarks.common import (
    Parser,
    evolved,
    geometric_mean,
    load_split,
    out_path,
    peer_scores,
    show,
    tabulate,
    trial,
)

TABLES = ["vehicle", "credit-g", "concrete", "california-housing", "letter"]


def measure(name, limits):
    parts, catboost = load_split(name), peer_scores().loc[name, "catboost"]
    for limit in limits:
        loss, seconds = trial(evolved(parts.classify, time_limit=limit), parts)
        label = f"{name} ({len(parts.y):,} rows)"
        yield {"table": label, "limit": limit, "over catboost": loss / catboost, "seconds": seconds}


def main():
    arguments = Parser(__doc__, TABLES)
    arguments.add_argument("--limits", type=float, nargs="+", default=[1, 4, 16, 64])
    options = arguments.parse_args()
    rows = (row for name in options.tables for row in measure(name, options.limits))
    table = tabulate("time_limits", rows, ["table", "limit"])["over catboost"].unstack(0)
    table["geometric mean"] = geometric_mean(table.T)
    show(table.T)
    figure = Figure((7.5, 4), layout="constrained")
    axes = figure.subplots()
    axes.axhline(1, color="grey", linewidth=1)
    for (label, column), marker in zip(table.items(), "osD^vP*X<>" * 4, strict=False):
        axes.plot(column, marker=marker, label=label)
    axes.set(xscale="log", xlabel="time_limit (seconds)", ylabel="test loss over CatBoost's")
    axes.set_xticks(options.limits, map("{:g}".format, options.limits))
    axes.minorticks_off()
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(out_path("loss_against_time", ".png"), dpi=110)


if __name__ == "__main__":
    main()
