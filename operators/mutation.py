"""A mutation: a network and a generator in, a changed copy out.

    EvoEnsembleClassifier(mutations=("auto", shrink_and_perturb))

It is called once per twin with equally seeded generators. The child is trained afterwards.
"""

from dataclasses import replace

from evoens.operators import MLP


def shrink_and_perturb(network, rng):
    """Halve an MLP's weights and add noise, so that it can learn afresh but keeps a lead."""
    if not isinstance(network, MLP):
        return None  # another mutation is tried instead
    layers = []
    for weights, present in zip(network.layers, network.masks, strict=True):
        noise = rng.normal(0, 0.1 * weights.std(), weights.shape)
        layers.append(((0.5 * weights + noise) * present).astype("float32"))
    return replace(network, layers=tuple(layers))
