"""A drawing of one network."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from evoens.members.networks.network import Network
from evoens.report import style
from evoens.report.rows import quietly_select
from evoens.report.style import BLUE, INK, ORANGE, SMALL, key, plain

_MOST_UNITS = 16  # drawn per layer


def plot_network(model: Any, id: int | None = None, *, ax: Axes | None = None) -> Axes:
    """The network with this id, or the heaviest member of an ensemble or of the pick.

    A wide layer shows its strongest units. An input's line stands for its ramps too.
    """
    ensemble = (model if id is None else quietly_select(model, id)).ensemble_
    heaviest = int(np.argmax(ensemble.shares))
    network, id = ensemble.members[heaviest][0], ensemble.member_ids[heaviest]
    genes = network.genes
    title = (
        f"Member {id}: {plain(genes.family)} {genes.layout}, {network.n_parameters:,} parameters"
    )
    ax = style.prepare(ax, title)
    ax.spines[:].set_visible(False)
    if not isinstance(network, Network):
        return style.note(ax, "This member is not a network.")
    links = _links(network)
    strengths = [np.linalg.norm(links[0], axis=1)]
    strengths += [network.unit_strength(layer) for layer in range(len(links) - 1)]
    strengths += [np.linalg.norm(links[-1], axis=0)]
    shown = [np.sort(np.argsort(-each, kind="stable")[:_MOST_UNITS]) for each in strengths]
    levels = [((len(units) - 1) / 2 - np.arange(len(units))) for units in shown]
    for layer, matrix in enumerate(links):
        weights = matrix[np.ix_(shown[layer], shown[layer + 1])]
        sources, targets = np.nonzero(weights)
        ends = zip(levels[layer][sources], levels[layer + 1][targets], strict=True)
        values = weights[sources, targets]
        size = np.abs(values) / np.abs(values).max(initial=1e-30)
        colours = (
            INK if network.radial and not layer else np.where(values > 0, BLUE, ORANGE).tolist()
        )
        lines = [[(layer, start), (layer + 1, end)] for start, end in ends]
        ax.add_collection(LineCollection(lines, colors=colours, lw=0.1 + 2 * size**2, alpha=0.7))
    for layer, level in enumerate(levels):
        ax.scatter(np.full(len(level), layer), level, 50, "white", edgecolors=INK, zorder=3)
    inputs = np.array(model._encoder.input_names or ["(no column varies)"], object)[
        network.columns[shown[0]]
    ]
    outputs = getattr(model, "classes_", np.array(["value"]))[-network.n_outputs :][shown[-1]]
    ax.set_yticks(levels[0], map(plain, inputs), fontsize=SMALL)
    for level, name in zip(levels[-1], outputs, strict=True):
        ax.text(len(links) + 0.07, level, plain(name), va="center", fontsize=SMALL)
    hidden = "Gaussians" if network.radial else "units"
    kinds = ["inputs", *[hidden] * (len(links) - 1), "outputs"]
    counts = [
        f"{kind}\n{len(units)}" + f" of {len(every)}" * (len(units) < len(every))
        for kind, units, every in zip(kinds, shown, strengths, strict=True)
    ]
    ax.set_xticks(range(len(counts)), counts)
    reach = max(map(len, shown)) / 2
    ax.set(xlim=(-0.05, len(links) + 0.5), ylim=(-reach, reach * 1.15))
    ax.tick_params(length=0)
    entries = {"positive": key(color=BLUE), "negative": key(color=ORANGE)}
    entries |= {"narrowness": key(color=INK)} if network.radial else {}
    style.legend(ax, entries, loc="upper center", ncols=3, borderaxespad=0, frameon=False)
    return ax


def _links(network: Network) -> list[np.ndarray]:
    """Per layer (inputs, units): weights, or for Gaussians the inverse widths."""
    direct, ramps = np.split(network.input_weights, [len(network.columns)])
    np.add.at(direct, network.inputs.cut_source, ramps)
    return [direct, *(layer[:-1] for layer in network.layers[1 + network.radial :])]
