"""How fast an export answers for new nodes, and how well.

    python -m benchmarks.serving latency --core 0 --peer PEER [--models aggregates ensemble sceptical]
    python -m benchmarks.serving holdout --graphs cora dblp counties races --models coalign cogl hane

`latency` runs on synthetic graphs. It takes models, CoAlign's recipes, and `ensemble`, which joins the three
backbones; its `coalign` is the first recipe that a search tries. `holdout` takes benchmark graphs and jobs,
and its `coalign` is the default search.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

import tf_coalign as coalign
from benchmarks import graphs
from benchmarks.cache import HERE, Metrics, kept
from benchmarks.holdout import measure, request_for, without
from benchmarks.job_list import JOBS
from benchmarks.peer import write_graph
from benchmarks.peers.timing import turn
from benchmarks.script import PEERS, figure, members, parser, print_table, row, spread
from benchmarks.synthetic import generate
from benchmarks.trials import CODE, OPTIONS, graph_of
from tf_coalign.cli.inputs import Input
from tf_coalign.io.new_data.read import NewNodes
from tf_coalign.io.read import read_tables
from tf_coalign.registry import MODELS
from tf_coalign.training.settings import PRESETS, Settings

type Turn = Callable[[int, int], list[Any]]  # times a number of requests of one size

BATCHES = {1: 200, 256: 10}  # the size of a request, and how many are timed
ROUNDS = 5  # the models take turns, so that a busy moment hits all of them
BACKBONES = ("aggregates", "residual", "coalign")
UPDATES = 10  # of a timed model. More would not change its time


def holdout(given: argparse.Namespace) -> None:
    settings = {"preset": given.preset, "updates": given.updates}

    def result(name: str, model: str, seed: int) -> Metrics:
        job = JOBS.get(name)
        read = Input(seed=seed, **job.options) if job else partial(graphs.load, name, seed)
        return kept(
            given.results,
            f"{name}_{model}_holdout_{seed}",
            lambda: measure(read(), model, seed, **settings),
            code=[*CODE, HERE / "holdout.py", *(job.files.values() if job else ())],
            settings=[settings, job],
        )

    row(
        "Graph", "Model", "Score", "Held out", "Inside", "Served as new", "Difference", "Members", header=True
    )
    for name in given.graphs or ["cora"]:
        score = JOBS[name].score if name in JOBS else "micro_f1"
        for model in given.models or ["coalign"]:
            runs = [result(name, model, seed) for seed in range(given.seeds or 3)]
            both = (figure(runs, score, way) for way in ("inside", "served"))
            change = spread([100 * (run["served"][score] - run["inside"][score]) for run in runs], "+.1f")
            row(name, model, score, f"{runs[0]['held']:,}", *both, change, members(runs))


def _trainer(graph: coalign.Graph, updates: int) -> Callable[[str], coalign.GraphModel]:
    @cache
    def trained(name: str) -> coalign.GraphModel:
        if name == "ensemble":
            parts = [trained(backbone) for backbone in BACKBONES]
            return coalign.Ensemble(graph.spec, members=parts, factors=[1 / len(parts)] * len(parts))
        model, options = name, {}
        if name == "coalign" or name not in MODELS:
            model, options = "coalign", {"recipe": None if name == "coalign" else name}
        return coalign.train(graph, model, options=options, updates=updates, verbose=False).model

    return trained


def _exported(version: Path, new: NewNodes) -> Turn:
    """Times `new_nodes` from raw columns and id strings to arrays."""
    signature, request = request_for(coalign.Client(version), new)
    loaded, total = tf.saved_model.load(version), max(BATCHES)
    requests = {
        size: [{name: rows[at : at + size] for name, rows in request.items()} for at in range(0, total, size)]
        for size in BATCHES
    }

    def answer(inputs: dict[str, Any]) -> np.ndarray:
        outputs = loaded.signatures[signature](**{name: tf.constant(rows) for name, rows in inputs.items()})
        return outputs["probabilities"].numpy()

    return lambda size, count: turn(answer, requests[size], count)


def _peer(stack: ExitStack, python: str, folder: Path, way: str) -> Turn:
    """Times `peers/serving_gcn.py` in another interpreter, which waits for its turns."""
    command = [python, "-W", "ignore", PEERS / "serving_gcn.py", folder, str(max(BATCHES)), way]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = stack.enter_context(subprocess.Popen(command, **pipes))

    def take_turn(size: int, count: int) -> list[Any]:
        print(size, count, file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    take_turn(1, 1)  # waits until it has started
    return take_turn


def latency(given: argparse.Namespace) -> None:
    """The median time of a request, with one thread for each side."""
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    row(
        "Model",
        "Nodes",
        "Export",
        *(t for size in BATCHES for t in (f"Batch {size}", "CPU time")),
        header=True,
    )
    for nodes in given.sizes:
        tables = read_tables(*generate(nodes + max(BATCHES), dense=given.dense), label="label")
        smaller, new = without(tables, np.arange(tables.node_count) >= nodes)
        graph, turns = graph_of(smaller), {}
        trained = _trainer(graph, given.updates or UPDATES)
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for name in given.models or [*BACKBONES, "ensemble"]:
                version = coalign.export(trained(name), graph, scratch / name)
                stored = sum(path.stat().st_size for path in version.rglob("*") if path.is_file())
                turns[name, f"{stored / 1e6:.0f} MB"] = _exported(version, new)
            if given.peer:
                write_graph(graph.with_tables(tables), scratch)
                for way in ("subgraph", "cached"):
                    turns[f"The peer's GCN, {way}", ""] = _peer(stack, given.peer, scratch, way)
            times = {(key, size): [] for key in turns for size in BATCHES}
            for _ in range(ROUNDS):
                for (key, size), taken in times.items():
                    taken += turns[key](size, 1 + BATCHES[size] // ROUNDS)[1:]  # the first warms up
        for key in turns:
            medians = (f"{ms:.2f} ms" for size in BATCHES for ms in np.median(times[key, size], axis=0))
            row(key[0], f"{nodes:,}", key[1], *medians)


if __name__ == "__main__":
    arguments = parser(__doc__, *OPTIONS, "peer")
    arguments.add_argument("--models", nargs="+")
    arguments.add_argument("--preset", choices=PRESETS, default=Settings.preset, help="for holdout")
    arguments.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000], help="for latency")
    arguments.add_argument("--dense", action="store_true", help="for latency: 768 numbers in place of text")
    print_table(arguments, latency, holdout)
