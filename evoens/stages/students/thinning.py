"""Deletes an MLP's weakest connections, units and columns while it trains."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from evoens.inputs.encoder import Encoder
from evoens.members.networks.mlp import MLP

Masks = list[np.ndarray]
_SOLIDARITY = 0.4  # how much a connection is judged by its unit
_SLACK = 0.04  # on the way down; the last few connections take the longest to find
_MOST_FOR_AN_INPUT, _MOST_FOR_A_CROSS = 0.75, 0.25  # a network can learn a cross for itself


@dataclass(frozen=True)
class Thinned:
    """A network in training, with Adam's two moments laid out as its parameters are."""

    network: MLP
    moments: np.ndarray  # (2, parameters)
    encoder: Encoder

    def size(self, masks: Masks | None = None) -> int:
        """As `n_parameters` will count it, the encoder's share included."""
        masks = masks or list(self.network.masks)
        inputs, read = self.network.inputs, self._read(masks)
        plain, ramps = np.split(read, [len(inputs.columns)])
        own = sum(map(np.count_nonzero, masks)) + 2 * np.count_nonzero(ramps)
        return int(own) + self.encoder.n_parameters(inputs.columns[plain])

    def to_size(self, most: float, whole_units: bool = False, exactly: bool = True) -> Thinned:
        """Optimal brain damage (LeCun and others, 1990), with Adam's estimate of the curvature."""
        masks, worth = list(self.network.masks), self._saliencies(whole_units)
        for _ in range(40):
            if (excess := (size := self.size(masks)) - most) <= (0 if exactly else _SLACK * most):
                break
            left = np.concatenate([each[mask] for each, mask in zip(worth, masks, strict=True)])
            # A connection may take a unit or an input with it, so stop short and look again.
            count = min(int(0.7 * excess * len(left) / size), len(left) - 1)
            if not np.isfinite(least := np.partition(left, count)[count]):
                least = left[np.isfinite(left)].max(initial=-1)
            masks = _without_dead(
                [m & (each > least) for each, m in zip(worth, masks, strict=True)]
            )
        return self._keeping(masks)

    def without_columns(self, table_columns: np.ndarray) -> Thinned:
        sources = (self.encoder.table_columns(c[None]) for c in self.network.columns)
        return self._without(np.array([np.isin(own, table_columns).any() for own in sources]))

    def affording(self, size: int) -> Thinned:
        """Without the inputs whose tables would leave too little of this size for a network."""
        columns, parents = self.network.columns, self.encoder.parents
        costs = np.array([self.encoder.n_parameters(c[None]) for c in columns])
        crossed = np.array([len(parents.get(c, ())) > 1 for c in columns.tolist()])
        dear = costs > size * np.where(crossed, _MOST_FOR_A_CROSS, _MOST_FOR_AN_INPUT)
        return self._without(dear) if dear.any() else self

    def _without(self, cut: np.ndarray) -> Thinned:
        inputs, masks = self.network.inputs, [mask.copy() for mask in self.network.masks]
        masks[0][:-1][np.append(cut, cut[inputs.cut_source])] = False
        return self._keeping(_without_dead(masks))

    def _read(self, masks: Masks) -> np.ndarray:
        """A mask of the inputs that are connected, or that a connected ramp is made of."""
        inputs, read = self.network.inputs, np.asarray(masks[0][:-1].any(axis=1))
        read[inputs.cut_source[read[len(inputs.columns) :]]] = True
        return read

    def _saliencies(self, whole_units: bool) -> list[np.ndarray]:
        network, masks, inputs = self.network, self.network.masks, self.network.inputs
        curvatures = network.unflatten(self.moments[1]).layers
        worth = [
            np.square(w, dtype=float) * v for w, v in zip(network.layers, curvatures, strict=True)
        ]
        # An input must also pay for its encoding, and a weak unit goes as a whole.
        fees = np.append(self.encoder.fees[inputs.columns], np.full(len(inputs.cut_source), 2))
        uses = masks[0][:-1].sum(axis=1)
        worth[0][:-1] *= ((uses + 1e-9) / (uses + fees + 1e-9))[:, None]
        for (into, out_of), (before, after) in zip(pairwise(worth), pairwise(masks), strict=True):
            unit = np.minimum(into[:-1].sum(axis=0), out_of[:-1].sum(axis=1)) + 1e-300
            unit /= 1 + before[:-1].sum(axis=0) + after[:-1].sum(axis=1)
            factor = (unit / unit.mean()) ** (0 if whole_units else _SOLIDARITY)
            if whole_units:
                into[:] = unit / unit.mean()
                out_of[:-1] = np.inf
            into *= factor
            out_of[:-1] *= factor[:, None]
        for each in worth:
            each[-1] = np.inf  # a bias goes with its unit
        out = masks[-1][:-1].sum(axis=0).argmax()
        for each, mask in zip(worth[::-1], masks[::-1], strict=True):  # one path always stays
            unit = np.where(mask[:-1, out], each[:-1, out], -1).argmax()
            each[unit, out], out = np.inf, unit
        return worth

    def _keeping(self, masks: Masks) -> Thinned:
        """Without the inputs and the units that these masks leave unused."""
        network, read = self.network, self._read(masks)
        if not read.any():
            return self
        rows = [np.append(each, True) for each in (read, *(m[:-1].any(axis=1) for m in masks[1:]))]
        columns = [*(each[:-1] for each in rows[1:]), np.ones(network.n_outputs, bool)]

        def cut(arrays: Iterable[np.ndarray]) -> tuple[np.ndarray, ...]:
            return tuple(
                a[r].compress(c, axis=1) for a, r, c in zip(arrays, rows, columns, strict=True)
            )

        layers = cut(layer * mask for layer, mask in zip(network.layers, masks, strict=True))
        genes = replace(network.genes, widths=tuple(layer.shape[1] for layer in layers[:-1]))
        smaller = MLP(
            genes, network.inputs.keeping(read), network.log_gains[read], layers, cut(masks)
        )
        kept = np.concatenate([read, *map(np.outer, rows, columns, strict=True)], axis=None)
        return replace(self, network=smaller, moments=self.moments[:, kept])


def _without_dead(masks: Masks) -> Masks:
    """A unit is dead if nothing reaches it, or if it reaches nothing."""
    for before, after in pairwise(masks):
        after[:-1][~before[:-1].any(axis=0)] = False
    for before, after in reversed(list(pairwise(masks))):
        before[:, ~after[:-1].any(axis=1)] = False
    return masks
