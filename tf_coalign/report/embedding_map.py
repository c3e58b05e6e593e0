"""A 2-D map of the embeddings, coloured by label, as in CoGL's Fig. 5."""

from dataclasses import dataclass

import numpy as np
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from tf_coalign.audit.context import Array, AuditContext, at_most
from tf_coalign.report.charts import PALETTE, colour

MAPPED_NODES = 600
PERPLEXITY = 30
STEPS = 500


@dataclass(frozen=True)
class Map:
    """`points` are `(x, y, colour, id, label)` within the unit square. `legend` names the largest classes."""

    points: list[tuple[float, float, str, str, str]]
    legend: dict[str, str]
    further_classes: int


def tsne(vectors: Array) -> Array:
    """t-SNE into the unit square. It starts at random, since equal vectors have no principal plane."""
    perplexity = min(PERPLEXITY, len(vectors) / 3)
    points = TSNE(perplexity=perplexity, max_iter=STEPS, init="random", random_state=0).fit_transform(vectors)
    return (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)


def embedding_map(context: AuditContext) -> Map:
    """A sample of the nodes that have a label. Of several labels, the first gives the colour."""
    labels = context.tables.labels
    nodes = at_most(MAPPED_NODES, np.flatnonzero(np.diff(labels.matrix.indptr)))
    names, first = (*labels.classes, *labels.unseen), labels.matrix[nodes].toarray().argmax(axis=1)
    counts = np.bincount(first)
    by_size = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    colours = {k: colour(place) for place, k in enumerate(by_size)}
    places = tsne(normalize(context.run.outputs["embedding"][nodes]))
    points = [
        (x, y, colours[k], node, names[k])
        for (x, y), k, node in zip(places.tolist(), first, context.ids[nodes], strict=True)
    ]
    legend = {names[k]: colours[k] for k in by_size[: len(PALETTE)]}
    return Map(points, legend, len(by_size) - len(legend))
