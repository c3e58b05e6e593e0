"""CoGL beside its paper: Table III, Fig. 4, Table IV's protocol, and the choice that it leaves open.

python -m benchmarks.cogl documents [--graphs cora] [--seeds 3]
"""

import argparse
from functools import partial

import tf_coalign as coalign
from benchmarks import graphs
from benchmarks.script import figure, parser, print_table, row
from benchmarks.trials import OPTIONS, graph_of, trials

PAPER = {
    "cora": (81.5, 84.1),
    "citeseer": (70.9, 72.4),
    "pubmed": (79.0, 79.2),
    "dblp": (75.1, 79.8),
}  # GCN, CoGL


def documents(given: argparse.Namespace) -> None:
    row("Graph", "Seeds", "GCN", "CoGL", "Paper's GCN", "Paper's CoGL", header=True)
    seeds = given.seeds or 10
    for name in given.graphs or PAPER:
        ours = [figure(trials(given, name, model, seeds)) for model in ("gcn", "cogl")]
        row(name, seeds, *ours, *PAPER[name])


def all_pairs(given: argparse.Namespace) -> None:
    row("Graph", "Seeds", "CoGL, all pairs", header=True)
    seeds = given.seeds or 3
    for name in given.graphs or ["cora", "citeseer"]:
        row(
            name,
            seeds,
            figure(trials(given, name, "cogl", seeds, options={"pairs": "all"})),
        )


def sweep(given: argparse.Namespace) -> None:
    values = [0.0, 0.2, 0.4, 0.6, 0.8, 1.0]
    row("Varied", *values, header=True)
    for weight, default in [("alpha", 0.4), ("beta", 0.8)]:
        run = partial(trials, given, "cora", "cogl", 10)
        row(
            weight,
            *(figure(run() if v == default else run(options={weight: v})) for v in values),
        )


def scales(given: argparse.Namespace) -> None:
    """On validation nodes, since a default is chosen by it."""
    values = [0.0, 0.03, 0.1, 0.3, 1.0]
    row("`adversarial_scale`", *values, header=True)
    for name in given.graphs or ["cora", "citeseer"]:
        run = partial(trials, given, name, "cogl", 2)
        row(
            name,
            *(figure(run(options={"adversarial_scale": v}), split="val") for v in values),
        )


def _with_labels(name: str, seed: int, count: int) -> coalign.Graph:
    return graph_of(graphs.with_random_split(graphs.load(name), train=count, seed=seed))


def multi_label(given: argparse.Namespace) -> None:
    row("Graph", "Labels", "GCN micro-F1", "CoGL micro-F1", "GCN macro AP", "CoGL macro AP", header=True)
    for name in given.graphs or ["humloc", "pcg"]:
        for count in (300, 500, 700):
            options = {"dropout": 0.2, "weight_decay": 5e-4}
            settings = {"make": _with_labels, "updates": 1000, "learning_rate": 0.01, "options": options}
            both = [trials(given, name, model, 10, count, **settings) for model in ("gcn", "cogl")]
            row(
                name,
                count,
                *(figure(runs, score) for score in ("micro_f1", "average_precision") for runs in both),
            )


if __name__ == "__main__":
    print_table(parser(__doc__, *OPTIONS), documents, all_pairs, sweep, scales, multi_label)
