"""The state of a race in one file, which is replaced in one step."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from tf_coalign.errors import InputError
from tf_coalign.files import read_arrays, write_arrays
from tf_coalign.training.entrants import Entrant
from tf_coalign.training.plan import Plan

PARTS = ("state", "best")


def save_checkpoint(path: Path, entrants: Sequence[Entrant], plan: Plan) -> None:
    progress = [[entrant.name, entrant.status, entrant.history] for entrant in entrants]
    arrays = {
        f"{number}_{part}_{i}": array
        for number, entrant in enumerate(entrants)
        for part in PARTS
        for i, array in enumerate(getattr(entrant, part))
    }
    write_arrays(path, {"progress": json.dumps(progress), "plan": json.dumps(asdict(plan)), **arrays})


def load_checkpoint(path: Path, entrants: Sequence[Entrant]) -> Plan:
    """Restores the entrants. Returns the plan that they followed, which free memory may have decided."""
    try:
        saved = read_arrays(path)
        progress, plan = (json.loads(str(saved[key])) for key in ("progress", "plan"))
        if (names := [name for name, _, _ in progress]) != [entrant.name for entrant in entrants]:
            raise ValueError(f"it holds {names}")
        for number, entrant in enumerate(entrants):
            _, entrant.status, entrant.history = progress[number]
            for part, variables in zip(PARTS, (entrant.variables, entrant.model.weights), strict=True):
                arrays = [array for key, array in saved.items() if key.startswith(f"{number}_{part}_")]
                if arrays and list(map(np.shape, arrays)) != [tuple(v.shape) for v in variables]:
                    raise ValueError("its weights have other shapes than the model's")
                setattr(entrant, part, arrays)
        return Plan(**{**plan, "fanout": tuple(plan["fanout"])})
    except Exception as error:  # Damage to an archive raises a dozen unrelated types.
        raise InputError(
            f"{path}: the checkpoint is damaged ({error}). Delete it to resume from the start."
        ) from error
