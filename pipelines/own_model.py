"""A model of your own, GraphSAGE, trained and exported for whichever task the label has.

python pipelines/own_model.py --nodes papers.csv --edges cites.csv --label topic
"""

import argparse
from pathlib import Path

import keras
import tensorflow as tf

import tf_coalign as coalign

EXAMPLES = Path(__file__).parents[1] / "examples"


class Sage(coalign.GraphModel):
    """Each layer reads a node's own state and the mean of its neighbours' (Hamilton et al., 2017)."""

    def __init__(self, spec, units=32, depth=2, dropout=0.3, **kwargs):
        super().__init__(spec, **kwargs)
        self.project = coalign.layers.TypeProjection(spec, units=units)
        self.dense = [keras.layers.Dense(units, "relu") for _ in range(depth)]
        self.norm = keras.layers.BatchNormalization(momentum=0.5)
        self.dropout = keras.layers.Dropout(dropout)

    def node_states(self, graph, training):
        states = self.norm(self.project(graph), mask=graph.present > 0)
        for dense in self.dense:
            states = self.dropout(states)
            states = dense(tf.concat([states, graph.neighbour_mean(states)], axis=1))
        return states


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--nodes", default=EXAMPLES / "papers.csv")
parser.add_argument("--edges", default=EXAMPLES / "cites.csv")
parser.add_argument("--label", default="topic")
parser.add_argument("--updates", type=int, default=200)
parser.add_argument("--export", default="saved_models/own_model")
args = parser.parse_args()

graph = coalign.read_graph(args.nodes, args.edges, label=args.label)
run = coalign.train(graph, Sage, updates=args.updates)
for name, score in run.headline("test").items():
    print(f"Test {name}: {score:.3f}")
print(f"Exported {coalign.export(run.model, graph, args.export)}")
