"""HANE by its paper's Table 1 protocol, on a stand-in for the paper's AMiner subset, and on HGB."""

import argparse
import os
from functools import lru_cache, partial
from pathlib import Path

import tf_coalign as coalign
from benchmarks.peer import add_peer_option, run_peer
from benchmarks.trials import Metrics, figure, kept, parser, row, trials
from tf_coalign.datasets import read_aminer

SHARES = (25, 50, 75)


@lru_cache(2)
def _encoded(text: str) -> coalign.Graph:
    return coalign.load_dataset("aminer", text=text)


def _split(text: str, share: int, name: str, seed: int) -> coalign.Graph:
    """Text is encoded once, without labels. The seed draws the split."""
    folder = Path(os.environ["TF_COALIGN_DATA"], "aminer_domains")
    return _encoded(text).with_labels(read_aminer(folder, seed=seed, labelled=share / 100).labels)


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
        run = partial(trials, given.results, "aminer", "hane", seeds, options={"attend": attend})
        row(
            title,
            *(
                _both(run(variant=f"{text}{share}{attend}", make=partial(_split, text, share)))
                for share in SHARES
            ),
        )
    if given.peer:

        def sage(share: int, seed: int) -> Metrics:
            def measure() -> Metrics:
                return run_peer(
                    given.peer, "sage", _split("doc2vec", share, "aminer", seed), seed, coalign.HANE.updates
                )

            return kept(given.results, ["aminer", "sage", share, seed], measure)

        row("GraphSAGE", *(_both([sage(share, seed) for seed in range(seeds)]) for share in SHARES))


def hgb(given: argparse.Namespace) -> None:
    row("Graph", "HANE, macro / micro F1", header=True)
    for name in given.graphs or ["acm", "imdb"]:
        row(name, _both(trials(given.results, name, "hane", given.seeds or 3)))


if __name__ == "__main__":
    options = parser(__doc__, ["aminer", "hgb"])
    add_peer_option(options)
    arguments = options.parse_args()
    {"aminer": aminer, "hgb": hgb}[arguments.table](arguments)
