"""The genes that say how a network is shaped and trained."""

from dataclasses import dataclass

from evoens.inputs.dataset import Fold
from evoens.inputs.ramps import Inputs
from evoens.members.genes import MemberGenes
from evoens.stored import stored


@stored
@dataclass(frozen=True)
class Genes(MemberGenes):
    """Everything about a network except its weights. Change one with `dataclasses.replace`."""

    family: str = "mlp"
    widths: tuple[int, ...] = (64, 64)  # hidden units per layer; an RBF network has one layer

    # Inputs
    focus: float = 0.0  # 0 starts all inputs equal; 1 scales them by relevance
    n_cuts: int = 0  # ramps placed where the target changes
    softness: float = 1.0  # 1: a ramp reaches halfway to its neighbours; towards 0: a step

    # Training
    epochs: float = 30.0
    batch_size: int = 64
    learning_rate: float = 0.01
    weight_decay: float = 0.1  # decoupled, as in AdamW
    l2: float = 0.0  # α of a penalty α/2 · w² on the summed loss, so it fades as rows grow
    gain_pace: float = 2.0  # how fast each input's gain learns, against the weights
    gain_decay: float = 0.0  # lets inputs that earn nothing fade out
    noise: float = 0.0  # deviation of the noise added to the inputs
    dropout: float = 0.0
    spread: float = 1.0  # RBF: scales the width of new basis functions
    ridge: float = 0.01  # RBF: the penalty on output weights

    monotone: bool = False  # MLP: its activation never falls. The trainer sets it.

    @property
    def can_obey(self) -> bool:
        return self.family == "mlp"

    @property
    def layout(self) -> str:
        return "-".join(map(str, self.widths))

    def inputs(self, fold: Fold) -> Inputs:
        return Inputs.choose(self.columns(fold), self.n_cuts, self.softness, fold)

    def __post_init__(self) -> None:
        if not self.widths or min(self.widths) < 1 or self.batch_size < 1:
            raise ValueError(f"Widths and batch size must be at least 1: {self}.")
        sizes = (self.epochs, self.learning_rate, self.weight_decay, self.l2, self.noise)
        if not (all(size >= 0 for size in sizes) and self.n_cuts >= 0 and 0 <= self.dropout < 1):
            raise ValueError(f"Training genes must not be negative, nor dropout 1: {self}.")
