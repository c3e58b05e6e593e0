"""HANE by its paper's Table 1 protocol, on a stand-in for the paper's AMiner subset, and on HGB.

    python -m benchmarks.hane aminer [--peer PEER]
    python -m benchmarks.hane hgb

For the row of GraphSAGE, PEER also needs pyg-lib or torch-sparse.
"""

import argparse
import os
from functools import lru_cache, partial
from pathlib import Path

import tf_coalign as coalign
from benchmarks.cache import HERE, Metrics, kept
from benchmarks.peer import run_pyg
from benchmarks.script import PEERS, figure, parser, print_table, row
from benchmarks.trials import CODE, OPTIONS, graph_of, trials
from tf_coalign.datasets import load_named, read_aminer

SHARES = (25, 50, 75)


@lru_cache(2)
def _encoded(name: str, text: str) -> coalign.Graph:
    return graph_of(load_named(name, text=text))


def _split(name: str, seed: int, text: str, share: int) -> coalign.Graph:
    """Text is encoded once, without labels. The seed draws the split."""
    folder = Path(os.environ["TF_COALIGN_DATA"], "aminer_domains")
    return _encoded(name, text).with_labels(read_aminer(folder, seed=seed, labelled=share / 100).labels)


def _both(runs: list[Metrics]) -> str:
    return f"{figure(runs, 'macro_f1')} / {figure(runs, 'micro_f1')}"


def aminer(given: argparse.Namespace) -> None:
    seeds = given.seeds or 3
    row("Macro / micro F1", *(f"{share}% labelled" for share in SHARES), header=True)
    for title, text, attend in [
        ("HANE", "doc2vec", True),
        ("HANE-att", "doc2vec", False),
        ("HANE on TF-IDF", "text", True),
    ]:
        run = partial(trials, given, "aminer", "hane", seeds, text, make=_split, options={"attend": attend})
        row(title, *(_both(run(share)) for share in SHARES))
    if given.peer:
        updates = given.updates or coalign.HANE.updates

        def sage(share: int, seed: int) -> Metrics:
            return kept(
                given.results,
                f"aminer_sage_{share}_{seed}",
                lambda: run_pyg(given.peer, "sage", _split("aminer", seed, "doc2vec", share), seed, updates)[
                    0
                ],
                code=[*CODE, Path(__file__), HERE / "peer.py", PEERS / "pyg.py"],  # we encode its features
                settings=updates,
                python=given.peer,
            )

        row("GraphSAGE", *(_both([sage(share, seed) for seed in range(seeds)]) for share in SHARES))


def hgb(given: argparse.Namespace) -> None:
    row("Graph", "HANE, macro / micro F1", header=True)
    for name in given.graphs or ["acm", "imdb"]:
        row(name, _both(trials(given, name, "hane", 3)))


if __name__ == "__main__":
    print_table(parser(__doc__, *OPTIONS, "peer"), aminer, hgb)
