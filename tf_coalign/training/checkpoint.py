"""The state of a search in one file, which is replaced in one step."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tf_coalign.errors import InputError
from tf_coalign.files import Arrays, read_arrays, write_arrays
from tf_coalign.training.plan import Plan
from tf_coalign.training.trials import Candidate, Stage, Trial


def save_checkpoint(path: Path, trials: Sequence[Trial], plans: Mapping[str, Plan]) -> None:
    epochs = {t.name: t.history + t.replay + [{"diverged": 1.0}] * (t.status == "diverged") for t in trials}
    arrays = {
        f"{number}_{part}_{i}": np.asarray(array)
        for number, trial in enumerate(trials)
        for part, values in [
            ("state", trial.state),
            ("best", trial.best),
            ("outputs", [trial.best_outputs] if trial.best else []),
        ]
        for i, array in enumerate(values)
    }
    index = {"epochs": epochs, "plans": {name: asdict(plan) for name, plan in plans.items()}}
    write_arrays(path, {"index": json.dumps(index), **arrays})


@dataclass(frozen=True)
class Checkpoint:
    """What `save_checkpoint` wrote. The empty one is that of a run that starts now."""

    epochs: dict[str, Any] = field(default_factory=dict)
    plans: dict[str, Plan] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        try:
            arrays = read_arrays(path)
            if "progress" in arrays:  # of format 1, whose candidates were others
                return cls()
            index = json.loads(str(arrays["index"]))
            plans = {
                name: Plan(**{**plan, "fanout": tuple(plan["fanout"])})
                for name, plan in index["plans"].items()
            }
            return cls(index["epochs"], plans, arrays)
        except Exception as error:  # Damage to an archive raises a dozen unrelated types.
            raise InputError(
                f"{path}: the checkpoint is damaged ({error}). Delete it to resume from the start."
            ) from error

    def trial(self, candidate: Candidate, stage: Stage) -> Trial:
        """The candidate's trial, with the epochs that it has behind it ready to be replayed."""
        if candidate.name not in self.epochs:
            return Trial(candidate, stage)
        prefix = f"{list(self.epochs).index(candidate.name)}_"
        state, best, outputs = (
            [array for key, array in self.arrays.items() if key.startswith(f"{prefix}{part}_")]
            for part in ("state", "best", "outputs")
        )
        replay = list(self.epochs[candidate.name])
        return Trial(
            candidate, stage, state=state, best=best, best_outputs=next(iter(outputs), None), replay=replay
        )
