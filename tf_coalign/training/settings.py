"""What a user can ask of a run. No TensorFlow."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, is_dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from tf_coalign.errors import InputError
from tf_coalign.registry import MODELS, model_class

if TYPE_CHECKING:
    from tf_coalign.io.tables import Tables

COMPARED_MODELS = ("content", "gcn", "cogl", "hane", "coalign")
REPEATS = 3  # of a comparison


class Preset(NamedTuple):
    """How hard a search tries.

    Attributes:
        finalists: How many candidates of a stage go on after their first short trial.
        thorough: Whether to try every stage and refinement, however unpromising.
        members: The most models in the final ensemble.
    """

    finalists: int
    thorough: bool
    members: int


PRESETS = {"fast": Preset(1, False, 1), "standard": Preset(2, False, 3), "best": Preset(4, True, 5)}


@dataclass(frozen=True)
class Settings:
    """The options of `coalign.train` that decide its result.

    Attributes:
        model: A name in the registry, a subclass of `GraphModel`, or an instance of one.
        updates: The most updates for a candidate. By default each has its own number.
        batch_size: Seeds in a sampled batch, or 0 for the whole graph. By default the graph's size decides.
        fanout: Neighbours to sample at each hop.
        options: Keyword arguments of the model's class.
        preset: A name in `PRESETS`.
        metric: Chooses the model and the threshold. By default the task and the class shares decide.
        class_weight: As in Keras's `fit`.
    """

    model: Any = "coalign"
    seed: int = 0
    updates: int | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    fanout: tuple[int, ...] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    preset: str = "standard"
    metric: str | None = None
    class_weight: Mapping[Any, float] | None = None

    def __post_init__(self) -> None:
        if (
            self.model not in MODELS
            if isinstance(self.model, str)
            else not hasattr(self.model, "node_states")
        ):
            raise InputError(
                f"The model must be one of {', '.join(MODELS)}, or a GraphModel. Received: {self.model!r}."
            )
        if self.options and not isinstance(self.model, str | type):
            raise InputError("`options` go to a model's constructor, and this model is already made.")
        if self.preset not in PRESETS:
            raise InputError(f"The preset must be one of {', '.join(PRESETS)}. Received: {self.preset!r}.")
        if not 0 <= self.seed < 2**31:
            raise InputError(f"The seed must be from 0 to {2**31 - 1}. Received: {self.seed}.")
        for name, least in [("updates", 1), ("learning_rate", 1e-12), ("batch_size", 0)]:
            if (value := getattr(self, name)) is not None and not value >= least:
                raise InputError(f"`{name}` must be at least {least}. Received: {value}.")
        if self.fanout is not None and min(self.fanout, default=0) < 1:
            raise InputError(f"`fanout` takes a positive number for each hop. Received: {self.fanout}.")

    @property
    def model_name(self) -> str:
        if isinstance(self.model, str):
            return self.model
        return (self.model if isinstance(self.model, type) else type(self.model)).__name__

    @property
    def searches(self) -> bool:
        """Whether the user leaves the choice of a model to the search."""
        return bool(self.model == Settings.model and "recipe" not in self.options)

    def check_metric(self, tables: Tables) -> None:
        """Refuses a metric that does not suit the label. It needs no TensorFlow."""
        if self.metric is not None:
            labels = tables.labels
            labels.task.fitted(labels.targets("train"), labels.targets("val")).choose_metric(self.metric)

    def model_class_or_instance(self) -> Any:
        return model_class(self.model) if isinstance(self.model, str) else self.model

    def inputs(self, tables: Tables) -> dict[str, Any]:
        """All that must be the same for a run to resume, as JSON data.

        The default preset is stored as None, which equals its absence from a run of format 1.
        """
        from tf_coalign.io.storage import fingerprint  # loads pandas, which `--help` should not wait for

        found = {"data": fingerprint(tables), **vars(self), "model": self.model_name}
        found["preset"] = None if self.preset == Settings.preset else self.preset
        found["class_weight"] = self.class_weight and {
            str(key): value for key, value in self.class_weight.items()
        }
        return dict(json.loads(json.dumps(found, default=_as_json)))


def _as_json(value: Any) -> Any:
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else str(value)
