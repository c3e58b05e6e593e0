"""Runs `coalign.train` in this process, for the tables of accuracy."""

import argparse
import inspect
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import tf_coalign as coalign
from benchmarks import graphs
from benchmarks.cache import HERE, PACKAGE, Metrics, kept
from tf_coalign.cli.process import pool_buffers
from tf_coalign.io.tables import Tables

OPTIONS = ("graphs", "seeds", "updates", "results")  # those of `script.OPTIONS` that a table of trials takes
CODE = (PACKAGE, *(HERE / name for name in ("trials.py", "graphs.py", "readers.py", "hgb.py", "storage.py")))


def graph_of(tables: Tables) -> coalign.Graph:
    """Encodes tables as the command does. A process's first graph decides whether it pools its buffers."""
    pool_buffers(tables)
    return coalign.Graph(tables)


@lru_cache(1)
def load(name: str, seed: int) -> coalign.Graph:
    return graph_of(graphs.load(name, seed))


def trials(
    given: argparse.Namespace,
    graph: str,
    model: str,
    seeds: int,
    *variant: object,
    make: Callable[..., coalign.Graph] = load,
    **settings: Any,
) -> list[Metrics]:
    """The metrics of seeds 0 and up, each on `make(graph, seed, *variant)`. A seed also draws any open split.

    `--seeds` and `--updates` override `seeds` and the settings.
    """
    settings |= {"updates": given.updates} if given.updates else {}

    def trial(seed: int) -> Metrics:
        return kept(
            given.results,
            f"{graph}_{model}_{seed}",
            lambda: (
                coalign.train(
                    make(graph, seed, *variant), model, seed=seed, verbose=False, **settings
                ).metrics
            ),
            code=[*CODE, Path(inspect.getfile(inspect.unwrap(make)))],
            settings=[make.__name__, variant, settings],
        )

    return [trial(seed) for seed in range(given.seeds or seeds)]
