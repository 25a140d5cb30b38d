"""Draws how MRNCL's three objectives move over the generations on the banana problem."""

from matplotlib.figure import Figure

from evoens.data.synthetic import banana
from evoens.report import plot_fit, plot_history, plot_mean_path
from evoens.selection import MRNCL
from runs.benchmarks.common import out_path, show
from runs.slides.mrncl_boundaries import parser, textbook


def main():
    X, y = banana()
    model = textbook(MRNCL, parser(__doc__).parse_args()).fit(X, y)
    figure = Figure((14, 8), layout="constrained")
    top, bottom = figure.subplots(2, 3)
    for name, ax in zip(model.objectives_, top, strict=True):
        plot_history(model, name, ax=ax)
    plot_mean_path(model, ("regularization", "error"), ax=bottom[0])
    plot_mean_path(model, ("correlation", "error"), ax=bottom[1])
    plot_fit(model, X, y, ax=bottom[2])
    means = model.history_.set_index("generation")[[f"mean_{name}" for name in model.objectives_]]
    show(means.iloc[:: max(len(means) // 10, 1)], "banana_objectives")
    figure.savefig(out_path("banana_objectives", ".png"))


if __name__ == "__main__":
    main()
