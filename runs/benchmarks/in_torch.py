"""A fitted ensemble's networks and corrections, rebuilt in PyTorch for prediction_speed.py."""

import torch

from evoens.kernels.passes import LOWEST_EXPONENT
from evoens.stages.corrections.correction import Correction

CHUNK = 2048  # PyTorch is quickest in chunks that stay in cache


def reader(inputs):
    columns, sources = torch.tensor(inputs.columns), torch.tensor(inputs.columns[inputs.cut_source])
    centre, slope = torch.tensor(inputs.cut_centre), torch.tensor(inputs.cut_slope)

    def read(X):
        ramps = X.index_select(1, sources).sub_(centre).mul_(slope).clamp_(-1, 1)
        return torch.cat([X.index_select(1, columns), ramps], 1)

    return read


def correction_in_torch(correction):
    """Distances come from one float32 product: less exact than evoens's, but PyTorch's quickest."""
    read, lens = reader(correction.lens.inputs), torch.tensor(correction.lens.matrix)
    centres, n_outputs = torch.tensor(correction.centres), len(correction.residuals)
    centres = torch.cat([-2 * centres, torch.ones_like(centres[:1])]), (centres**2).sum(0) + 1
    votes = torch.tensor(correction.votes.T)

    def run(X):
        points = torch.addmm(lens[-1], read(X), lens[:-1])
        points = torch.cat([points, (points**2).sum(1, keepdim=True)], 1)
        near = (torch.addmm(centres[1], part, centres[0]) for part in points.split(128))
        sums = torch.cat([far.reciprocal_().pow_(correction.genes.power) @ votes for far in near])
        return sums[:, :n_outputs] / (sums[:, n_outputs:] + correction.floor)

    return run


def in_torch(network):
    """The same layers, with PyTorch's own fused GELU for our near-GELU."""
    if isinstance(network, Correction):
        return correction_in_torch(network)
    wiring, flat, layers = network.wiring, torch.tensor(network.dense_weights), []
    for n_in, n_out in zip(wiring.sizes, wiring.sizes[1:], strict=False):
        layer, flat = flat[: (n_in + 1) * n_out].view(n_in + 1, n_out), flat[(n_in + 1) * n_out :]
        layers.append((layer[-1], layer[:-1]))
    read = reader(network.inputs)

    def run(X):
        values = read(X)
        values = torch.cat([values, values * values], 1) if network.radial else values
        for bias, weights in layers[:-1]:
            values = torch.addmm(bias, values, weights)
            if network.radial:
                values = values.clamp_(min=LOWEST_EXPONENT).exp_()
            else:
                values = torch.nn.functional.gelu(values)
        return torch.addmm(layers[-1][0], values, layers[-1][1])

    return run


def batch_predictor(model, batch):
    """It gets the rows encoded; evoens encodes them inside its timing."""
    encoded = torch.from_numpy(model._encode(batch))
    networks = [in_torch(network) for network in model.ensemble_.models]

    @torch.inference_mode()
    def predict():
        return [sum(network(chunk) for network in networks) for chunk in encoded.split(CHUNK)]

    return predict
