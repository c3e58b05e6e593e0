"""What every task provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.tasks.panels import Panel

if TYPE_CHECKING:
    from tf_coalign.tasks.head import Head

type Array = NDArray[Any]
type Targets = Any  # rows of `Labels.matrix`, in the form that the task chooses
type Predictions = Mapping[str, Array]  # what `Head.predict` gives, and an export answers

LOSS_WEIGHT = 0.5


@dataclass(frozen=True)
class Validation:
    """How a model does on the validation nodes.

    Attributes:
        quality: The chosen metric, on a scale where higher is better and one is perfect.
        loss: The mean loss, after the outputs were rescaled to fit best.
        score: What chooses a step or a model: `quality` less a share of `loss`, which is steadier.
    """

    quality: float
    loss: float
    score: float


class Claim(NamedTuple):
    """What an explanation is about: an output's `column`, its class or value, and that in words."""

    column: int
    label: str | float
    probability: float | None
    text: str


@dataclass(frozen=True)
class Task(ABC):
    """One kind of target. A model's `outputs` are `[nodes, width]`: logits, or a transformed number.

    Attributes:
        classes: The sorted names of the classes among training and validation nodes. Regression has none.
    """

    name: ClassVar[str]
    loss_name: ClassVar[str] = "classification"  # its curve is called so, with "_loss"
    exclusive: ClassVar[bool] = False  # whether each node has exactly one class
    ordered: ClassVar[bool] = False  # whether `groups` ascend, so that shades can stand for them
    noun: ClassVar[str] = "class"  # what the audit's columns call a prediction
    diagnostic: ClassVar[str] = "calibration_error"  # the score that judges the stated uncertainty

    classes: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        """The number of a model's outputs."""
        return len(self.classes)

    @property
    def label_width(self) -> int:
        """The number of bins in `histogram`."""
        return len(self.classes)

    @property
    def bin_outputs(self) -> NDArray[np.float32]:
        """`[label_width, width]`: the outputs of a model that is fairly sure of each bin of `histogram`."""
        return 4 * np.eye(self.width, dtype=np.float32)

    @property
    @abstractmethod
    def metrics(self) -> tuple[str, ...]:
        """The metrics that can choose a model, the default first."""

    @property
    @abstractmethod
    def headline(self) -> tuple[str, ...]:
        """The few metrics that sum a run up."""

    @abstractmethod
    def fitted(self, train: Targets, val: Targets) -> Self:
        """This task, with the statistics that a model needs of these targets."""

    @abstractmethod
    def head(self) -> Head:
        """The task's TensorFlow side, with new calibration weights."""

    @abstractmethod
    def pack(self, targets: Targets) -> NDArray[np.float32]:
        """Targets as the dense rows that a batch carries. A row of NaN stands for no target."""

    @abstractmethod
    def histogram(self, targets: Targets) -> NDArray[np.float32]:
        """`[nodes, label_width]`: multi-hot classes, or a number shared between its two nearest bins."""

    @abstractmethod
    def training_weights(self, targets: Targets) -> Array:
        """Each training node's weight in the loss. Their mean is one."""

    @abstractmethod
    def rescale(self, truth: Targets, outputs: Array) -> tuple[float, Array]:
        """The factor, and the shift of each output, that minimise the loss. Quick enough for every epoch."""

    @abstractmethod
    def node_losses(self, truth: Targets, outputs: Array) -> Array:
        """Each node's loss, as `Head.loss` computes it."""

    @abstractmethod
    def quality(self, truth: Targets, outputs: Array, metric: str) -> float:
        """`Validation.quality`."""

    @abstractmethod
    def calibration(self, truth: Targets, outputs: Array, metric: str) -> dict[str, Any]:
        """The weights of the head's calibration layer, by name, fitted on validation nodes."""

    @abstractmethod
    def scores(self, truth: Targets, predictions: Predictions, unseen: Sequence[str] = ()) -> dict[str, Any]:
        """All scores of one split, as in `metrics.json`. `unseen` are classes that the model lacks."""

    @abstractmethod
    def baselines(self, train: Targets, truth: Targets) -> dict[str, dict[str, float]]:
        """The scores of guessing from the training targets alone, by the name of the guess."""

    @property
    @abstractmethod
    def prediction_types(self) -> dict[str, tuple[str, tuple[int, ...]]]:
        """For each of the `Predictions`, the NumPy dtype kinds that it may have and the shape of a row."""

    @abstractmethod
    def columns(self, predictions: Predictions) -> dict[str, Array]:
        """The columns of `predictions.csv`, after the id."""

    @abstractmethod
    def spell(self, targets: Targets, unseen: Sequence[str] = ()) -> list[str]:
        """Each target as text, and "" where there is none."""

    @abstractmethod
    def summary(self, targets: Targets) -> str:
        """One line on the targets of all nodes."""

    @abstractmethod
    def expected_histogram(self, predictions: Predictions) -> NDArray[np.float32]:
        """The `histogram` that calibrated predictions stand for."""

    @abstractmethod
    def doubts(self, targets: Targets, estimate: Array, modelled: Array) -> dict[str, Array]:
        """The audit's columns on given targets: `label`, `score` from 0 to 1, `suggested`, and any others.

        Args:
            estimate: The histograms that the targets are judged by. They may leave the range from 0 to 1.
            modelled: Those of one model, to quote as evidence.
        """

    @abstractmethod
    def claim(self, predictions: Predictions, label: Any = None) -> Claim:
        """What to explain of one node's predictions: its answer, or the class `label`."""

    @abstractmethod
    def groups(self, targets: Targets, unseen: Sequence[str] = ()) -> tuple[Array, list[str]]:
        """For colouring nodes that have a target: each one's group, and the names of the groups."""

    @abstractmethod
    def panels(
        self,
        truth: Targets,
        predictions: Predictions,
        scores: Mapping[str, Any],
        calibration: Mapping[str, Any],
    ) -> list[Panel]:
        """The report's cards on one split. The last two arguments are those methods' results."""

    def spell_score(self, metric: str, value: float) -> str:
        """One of the `scores` as text."""
        return f"{value:.1%}"

    @property
    def loss_scale(self) -> float:
        """The loss of a guess if that is below one, as with a rare class. It puts losses on one scale."""
        return 1.0

    def effective_nodes(self, nodes: int, metric: str) -> float:
        """The number of nodes on which accuracy would be as noisy as this metric is on `nodes`."""
        return nodes

    def collapsed(self, outputs: Array) -> bool:
        """Whether a model gives nearly all nodes the same answer, although their targets differ."""
        return False

    def class_weights(self, class_weight: Mapping[Any, float]) -> NDArray[np.float32]:
        """Keras's `class_weight`, by class number or name, as a vector."""
        raise InputError(f"`class_weight` needs one class for each node, and this task is {self.name}.")

    def choose_metric(self, metric: str | None) -> str:
        """Checks a user's metric, or gives the default."""
        if metric is not None and metric not in self.metrics:
            raise InputError(
                f"For this label, the metrics are {', '.join(self.metrics)}. Received: {metric!r}."
            )
        return metric or self.metrics[0]

    def validate(self, truth: Targets, outputs: Array, metric: str) -> Validation:
        """Scores uncalibrated outputs. They are rescaled first, since some models are under-confident."""
        factor, shift = self.rescale(truth, outputs)
        outputs = factor * outputs + shift
        quality, loss = self.quality(truth, outputs, metric), float(self.node_losses(truth, outputs).mean())
        return Validation(quality, loss, quality - LOSS_WEIGHT * loss / self.loss_scale)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self)}
