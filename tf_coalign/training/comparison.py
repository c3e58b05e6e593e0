"""Several models on one graph, over the same splits."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd

from tf_coalign.errors import InputError
from tf_coalign.graph.graph import Graph
from tf_coalign.io.splits import resplit
from tf_coalign.training.settings import Settings
from tf_coalign.training.training import train


def compare(
    graph: Graph,
    settings: Sequence[Settings],
    repeats: int,
    *,
    announce: Callable[[str], None] | None = None,
) -> pd.DataFrame:
    """Each model's mean and standard deviation on the test nodes, or without any, on the validation nodes.

    Each repeat has the next seed, and draws the split again unless the user gave it.

    Args:
        announce: Gets a line before each training. With it, each training also shows its progress.
    """
    if repeats < 1 or not settings:
        raise InputError(f"Name a model and at least one repeat. Received: {len(settings)} and {repeats}.")
    if repeats > 1 and not all(isinstance(one.model, str | type) for one in settings):
        raise InputError(
            "Pass a model's name or class. An instance would bring what it learned on one split to the next."
        )
    rows, first_seed = [], graph.tables.layout.get("drawn_split", {}).get("seed", 0)
    for repeat in range(repeats):
        current = graph.with_labels(resplit(graph.tables, first_seed + repeat).labels) if repeat else graph
        for one in settings:
            if announce:
                announce(f"{one.model_name}, repeat {repeat + 1} of {repeats}")
            run = train(current, replace(one, seed=one.seed + repeat), verbose=bool(announce))
            scores = run.headline("test" if "test" in run.metrics else "val")
            rows.append({"model": one.model_name, **scores, "seconds": run.metrics["seconds"]["fit"]})
    return pd.DataFrame(rows).groupby("model", sort=False).agg(["mean", "std"])
