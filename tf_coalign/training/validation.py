"""The validation nodes, and what a search measures on them."""

from dataclasses import asdict
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.graph.graph import Graph
from tf_coalign.graph.view.view import Seeds

MOST_VALUES = 2**20  # the most outputs that are scored after each epoch
OTHER_NODES = 1000  # also predicted, to tell whether a model has collapsed


class ValidationSet:
    """All validation nodes, or an even sample of very many.

    Attributes:
        scored_nodes: `nodes`, then a sample of all nodes.
    """

    def __init__(self, graph: Graph, metric: str | None) -> None:
        self.task, nodes, everyone = graph.spec.task, graph.nodes("val"), graph.nodes()
        self.metric = self.task.choose_metric(metric)
        self.nodes = nodes[:: -(-len(nodes) * self.task.width // MOST_VALUES)]
        self.scored_nodes = np.r_[self.nodes, everyone[:: -(-len(everyone) // OTHER_NODES)]]
        self.truth = graph.tables.labels.matrix[self.nodes]
        self.seeds = Seeds(
            tf.range(len(self.nodes)), tf.constant(self.task.pack(self.truth)), tf.ones(len(self.nodes))
        )

    def measure(self, outputs: NDArray[Any]) -> dict[str, float]:
        """Scores the `[scored_nodes, width]` outputs of a model.

        Returns:
            `val_quality`, `val_loss` and `val_score`, as in `Validation`; and `collapsed`, which is 1 if
            nearly all nodes get the same answer. That 1 is taken off the score, so such a model loses to any
            other.
        """
        found = asdict(self.task.validate(self.truth, outputs[: len(self.nodes)], self.metric))
        collapsed = float(self.task.collapsed(outputs[len(self.nodes) :]))
        return {
            "val_quality": found["quality"],
            "val_loss": found["loss"],
            "val_score": found["score"] - collapsed,
            "collapsed": collapsed,
        }
