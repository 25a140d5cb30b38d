"""What a fit does, in order. A stage is a `Stage`, and a line in `STAGES`."""

from functools import cache

from evoens.evolution.stage import Stage
from evoens.kernels import announcing_compilation
from evoens.members.networks.training import toy_network
from evoens.stages.blending import Blending
from evoens.stages.construction.stage import Constructing
from evoens.stages.corrections.stage import Correcting
from evoens.stages.decisions.stage import Deciding
from evoens.stages.importance import Ranking
from evoens.stages.intervals import Bounding
from evoens.stages.measuring import Measuring
from evoens.stages.narrowing import Narrowing
from evoens.stages.picking import Picking
from evoens.stages.search import Search
from evoens.stages.students.stage import Distilling

STAGES: tuple[type[Stage], ...] = (
    Search,  # the scheme breeds members, and chooses who lives on
    Constructing,  # formulas and crosses are proposed, for children to take up
    Blending,  # they are weighed into ensembles
    Correcting,  # the most accurate get corrections
    Distilling,  # students learn from the ensemble, and shrink
    Narrowing,  # if columns have a price, members train on the few that students kept
    Deciding,  # each ensemble gets a decision rule, if anything reads decisions
    Picking,  # the best of all is picked, and ships every twin
    Measuring,  # both fronts are kept and measured
    Bounding,  # at the end, regressors get prediction intervals
    Ranking,  # and each point the importance of its columns
)


@cache
def load_kernels() -> None:
    toy_network()
    with announcing_compilation():
        for stage in STAGES:
            stage.compile()
