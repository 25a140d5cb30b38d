"""What a fit does, in order. A stage is a `Stage`, and a line in `STAGES`."""

from functools import cache

from evoens.evolution.stage import Stage
from evoens.kernels import announcing_compilation
from evoens.members.networks.training import toy_network
from evoens.stages.blending import Blending
from evoens.stages.corrections.stage import Correcting
from evoens.stages.picking import Picking
from evoens.stages.search import Search

STAGES: tuple[type[Stage], ...] = (
    Search,  # the scheme breeds members, and chooses who lives on
    Blending,  # they are weighed into ensembles
    Correcting,  # the most accurate get corrections
    Picking,  # the best of all is picked, and ships every twin
)


@cache
def load_kernels() -> None:
    toy_network()
    with announcing_compilation():
        for stage in STAGES:
            stage.compile()
