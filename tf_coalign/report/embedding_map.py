"""A 2-D map of the embeddings, coloured by label, as in CoGL's Fig. 5."""

from dataclasses import dataclass

import numpy as np

from tf_coalign.audit.context import AuditContext, at_most
from tf_coalign.audit.linear import unit_length
from tf_coalign.report.charts import PALETTE, colour, shade
from tf_coalign.report.tsne import tsne
from tf_coalign.tasks.strata import has_target

MAPPED_NODES = 600


@dataclass(frozen=True)
class Map:
    """`points` are `(x, y, colour, id, label)` within the unit square. `legend` names the first groups."""

    points: list[tuple[float, float, str, str, str]]
    legend: dict[str, str]
    further_groups: int


def embedding_map(context: AuditContext) -> Map:
    """A sample of the nodes that have a label, coloured by `Task.groups`."""
    labels, task = context.tables.labels, context.task
    nodes = at_most(MAPPED_NODES, np.flatnonzero(has_target(labels.matrix)))
    groups, names = task.groups(labels.matrix[nodes], labels.unseen)
    colours = [shade(k / max(len(names) - 1, 1)) if task.ordered else colour(k) for k in range(len(names))]
    places = tsne(unit_length(context.run.outputs["embedding"][nodes]))
    points = [
        (x, y, colours[k], node, names[k])
        for (x, y), k, node in zip(places.tolist(), groups, context.ids[nodes], strict=True)
    ]
    legend = dict(zip(names[: len(PALETTE)], colours, strict=False))
    return Map(points, legend, len(names[len(PALETTE) :]))
