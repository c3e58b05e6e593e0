"""What a user can ask of a run."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from tf_coalign.errors import InputError

if TYPE_CHECKING:
    from tf_coalign.io.tables import Tables

MODEL_NAMES = ("content", "gcn", "cogl", "hane", "coalign")
REPEATS = 3  # of a comparison


@dataclass(frozen=True)
class Settings:
    """The options of `coalign.train` that decide its result.

    Attributes:
        model: One of `MODEL_NAMES`.
        updates: The most updates for a model or recipe. By default each has its own number.
        batch_size: Seeds in a sampled batch, or 0 for the whole graph. By default the graph's size decides.
        fanout: Neighbours to sample at each hop.
        options: Keyword arguments of the model's class.
    """

    model: str = "coalign"
    seed: int = 0
    updates: int | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    fanout: tuple[int, ...] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.model not in MODEL_NAMES:
            raise InputError(f"The model must be one of {', '.join(MODEL_NAMES)}. Received: {self.model!r}.")
        if not 0 <= self.seed < 2**31:
            raise InputError(f"The seed must be from 0 to {2**31 - 1}. Received: {self.seed}.")
        for name, least in [("updates", 1), ("learning_rate", 1e-12), ("batch_size", 0)]:
            if (value := getattr(self, name)) is not None and not value >= least:
                raise InputError(f"`{name}` must be at least {least}. Received: {value}.")
        if self.fanout is not None and min(self.fanout, default=0) < 1:
            raise InputError(f"`fanout` takes a positive number for each hop. Received: {self.fanout}.")

    def inputs(self, tables: Tables) -> dict[str, Any]:
        """All that must be the same for a run to resume, as JSON data."""
        from tf_coalign.io.storage import fingerprint  # loads pandas, which `--help` should not wait for

        return json.loads(json.dumps({"data": fingerprint(tables), **asdict(self)}, default=str))
