"""The default model: its accuracy, an ablation, accuracy against bad edges, and the cost of scaling up.

    python -m benchmarks.coalign accuracy [--graphs cora citeseer] [--seeds 3]

`noise` also redraws docs/bad_edges.png.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from benchmarks import graphs
from benchmarks.cache import CHECKOUT
from benchmarks.script import figure, members, parser, print_table, row
from benchmarks.trials import OPTIONS, graph_of, trials
from tf_coalign import Graph
from tf_coalign.graph.content_knn.knn import nearest_neighbours
from tf_coalign.models.recipe import SCEPTICAL

# Each graph, with the score that its published figures use
GRAPHS = {
    **dict.fromkeys(["cora", "citeseer", "pubmed", "dblp", "cora-meta25", "citeseer-meta25"], "accuracy"),
    **dict.fromkeys(["cora-noise100", "blogcatalog", "actor", "wisconsin"], "accuracy"),
    **dict.fromkeys(["aminer", "acm", "imdb"], "micro_f1"),
    **dict.fromkeys(["humloc", "pcg"], "average_precision"),
}
TEN_SEEDS = ("cora", "citeseer", "pubmed", "actor", "wisconsin")
ABLATIONS = {
    "whole": {},
    "no content graph": {"gamma": 0, "content_loss": 0},
    "no trust": {"tau": 0, "rho": 0},
    "no agreement": {"agreement": 0},
    "no balance": {"balance": 0},
    "with learned content weights": {"affinity": 1},
}


def accuracy(given: argparse.Namespace) -> None:
    row("Graph", "Score", "Seeds", "CoAlign", "Calibration error", "Members", "GCN", header=True)
    for name in given.graphs or GRAPHS:
        seeds, score = given.seeds or (10 if name in TEN_SEEDS else 3), GRAPHS[name]
        runs = trials(given, name, "coalign", seeds)
        error = np.mean([run["test"]["calibration_error"] for run in runs])
        baseline = figure(trials(given, name, "gcn", seeds), score)
        row(name, score, seeds, figure(runs, score), f"{error:.3f}", members(runs), baseline)


def ablation(given: argparse.Namespace) -> None:
    """Of the recipe that uses every part."""
    names = given.graphs or ["cora", "cora-meta25", "cora-noise100"]
    row("The sceptical recipe", *names, header=True)
    for title, change in ABLATIONS.items():
        options = {"recipe": replace(SCEPTICAL, **change)}
        row(title, *(figure(trials(given, name, "coalign", 3, options=options)) for name in names))


def noise(given: argparse.Namespace) -> None:
    added = {0: "cora", 50: "cora-noise50", 100: "cora-noise100", 200: "cora-noise200"}
    shares = [100 * percent / (100 + percent) for percent in added]
    plot = Figure(figsize=(5.5, 3.4), layout="constrained")
    axes = plot.subplots()
    row("Random share of Cora's edges", *(f"{share:.0f}%" for share in shares), header=True)
    for title, model in [("CoAlign", "coalign"), ("GCN", "gcn")]:
        points = [trials(given, name, model, 3) for name in added.values()]
        row(title, *map(figure, points))
        values = np.array([[100 * run["test"]["accuracy"] for run in runs] for runs in points])
        axes.errorbar(shares, values.mean(axis=1), values.std(axis=1), marker="o", capsize=3, label=title)
    axes.set(xlabel="Share of Cora's edges that are random (%)", ylabel="Test accuracy (%)")
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    plot.savefig(CHECKOUT / "docs/bad_edges.png", dpi=110)


def shortcuts(given: argparse.Namespace) -> None:
    """What large graphs get by default, tried on graphs that are small enough for the exact way too."""

    def approximate(name: str, seed: int) -> Graph:
        graph = graph_of(graphs.load(name, seed))
        graph.content_neighbours = {
            kind: nearest_neighbours(graph.unit_rows[kind], exact=False) for kind in graph.spec.content_types
        }
        return graph

    ways = {"whole": {"batch_size": 0}, "sampled": {"batch_size": 256}}
    ways["approximate"] = {**ways["whole"], "make": approximate}
    row("Graph", "Recipe", "Whole graph", "Sampled", "Approximate neighbours", header=True)
    # The winner on Pubmed, `deep`, reads no content neighbours. `blended` does.
    for name, recipe in [("pubmed", "deep"), ("pubmed", "blended"), ("aminer", "mixed")]:
        if name in (given.graphs or [name]):
            run = partial(trials, given, name, "coalign", 3, options={"recipe": recipe})
            row(
                name,
                recipe,
                *(figure(run(**settings)) for settings in ways.values()),
            )


if __name__ == "__main__":
    print_table(parser(__doc__, *OPTIONS), accuracy, ablation, noise, shortcuts)
