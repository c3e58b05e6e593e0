"""What a race found, in a sentence or two."""

from collections.abc import Sequence

from tf_coalign.graph.graph import Graph
from tf_coalign.training.entrants import Entrant

CLEAR_GAIN = 0.01


def edge_gain(entrants: Sequence[Entrant], winner: Entrant) -> float | None:
    """How far the winner is ahead, on validation, of the best recipe that reads no edges, if any ran."""
    alone = [e for e in entrants if e.history and e.recipe is not None and not e.recipe.uses_edges]
    if not alone:
        return None
    return winner.best_epoch["val_quality"] - max(alone, key=lambda e: e.score).best_epoch["val_quality"]


def judge_edges(gain: float, nodes: int) -> str:
    """What a gain in validation quality shows. One within the largest standard error could be chance."""
    clear = gain > max(CLEAR_GAIN, 0.5 / nodes**0.5)
    return "The edges probably help" if clear else "There is no clear sign that the edges help"


def verdict(graph: Graph, entrants: Sequence[Entrant], winner: Entrant) -> str:
    best, gain = winner.best_epoch, edge_gain(entrants, winner)
    sentences = [f"The best validation score came after {best['updates']:.0f} updates."]
    if winner.recipe is not None:
        sentences = [f"Chose the recipe '{winner.name}' of {len(entrants)}: it {winner.recipe.summary}."]
    if not any(len(relation.source) for relation in graph.tables.relations):
        sentences.append("The graph has no edges.")
    elif gain is not None:
        nodes = len(graph.nodes("val"))
        sentences.append(
            f"{judge_edges(gain, nodes)}: {100 * gain:+.1f} points against content alone,"
            f" on {nodes:,} validation nodes."
        )
    if best["collapsed"]:
        sentences.append(
            "Warning: it puts nearly every node in one class, so the data may not predict this label."
        )
    return " ".join(sentences)
