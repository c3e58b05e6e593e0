"""The functions of an export. Every input and output has one row for each instance."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tf_coalign.errors import ServingError
from tf_coalign.graph.content_knn.cosine import unit_vectors
from tf_coalign.graph.graph import Graph
from tf_coalign.models.base import GraphModel
from tf_coalign.ops.feature_matrix import DenseFeatures
from tf_coalign.ops.random_masks import RandomMasks
from tf_coalign.serving.description import DESCRIBE, ID, KNOWN, NEW, SIMILAR, SIMILAR_TO_NEW, Description
from tf_coalign.serving.ids import IdTable
from tf_coalign.serving.index import NO_COSINE, DenseIndex, host_variable
from tf_coalign.serving.inductive import NewNodeViews
from tf_coalign.serving.link_inputs import neighbour_lists

SIMILAR_NODES = 10
STRINGS = tf.TensorSpec([None], tf.string)

type Tensors = dict[str, tf.Tensor]


class ExportedGraph:
    """The outputs and the embedding cache of all stored nodes, from one pass over the whole graph."""

    def __init__(self, model: GraphModel, graph: Graph, description: Description) -> None:
        self.model, self.graph, self.description = model, graph, description
        self.content = model.serves_content
        self.outputs = model.infer(graph.whole(content=self.content), states=True)
        if not all(np.isfinite(part).all() for part in tf.nest.flatten([self.outputs, model.get_weights()])):
            raise ServingError("The model gives NaN or infinity, so nothing was exported. Train it again.")
        states = self.outputs.pop("states")
        # One by one, so that memory never holds two copies of all tables.
        self.states = {name: host_variable(states.pop(name)) for name in list(states)}
        self.ids = {name: IdTable(table.ids) for name, table in graph.tables.nodes.items()}
        self.answer, self.json = model.head.serving(), host_variable(description.to_json())
        # Held here because a traced function refers to its variables only weakly.
        self.by_type = {name: TypeSignatures(self, name) for name in description.inputs}

    def describe(self, inputs: Tensors) -> Tensors:
        return {"description": tf.fill(tf.shape(inputs[ID]), self.json)}

    def signatures(self) -> dict[str, Any]:
        """Concrete functions by name."""
        functions = {DESCRIBE: _trace(self.describe, {ID: STRINGS})}
        for node_type, own in self.by_type.items():
            for name, function, specs in [
                (KNOWN, own.known, {ID: STRINGS}),
                (NEW, own.new, own.specs),
                (SIMILAR, own.similar, {ID: STRINGS}),
                (SIMILAR_TO_NEW, own.similar_to_new, own.specs),
            ]:
                functions[self.description.signature(name, node_type)] = _trace(function, specs)
        return functions


class TypeSignatures:
    """The signatures of one labelled type: for known ids and for new nodes, predictions and similar nodes."""

    def __init__(self, stored: ExportedGraph, node_type: str) -> None:
        graph, self.stored, self.ids = stored.graph, stored, stored.ids[node_type]
        self.inputs, span = stored.description.inputs[node_type], graph.tables.span(node_type)
        self.views = NewNodeViews(graph, node_type, stored.states, content=stored.content)
        self.logits, self.embedding = (
            host_variable(stored.outputs[name][span]) for name in ("logits", "embedding")
        )
        self.index = DenseIndex(unit_vectors(stored.outputs["embedding"][span]))
        self.names = host_variable(graph.tables.nodes[node_type].ids.to_numpy(object))
        specs = {name: self.views.encoder.specs[column] for name, column in self.inputs.columns.items()}
        self.specs = specs | dict.fromkeys(self.inputs.neighbours, STRINGS) or {ID: STRINGS}
        self._forward = tf.function(self._run_model, autograph=False)  # saved once, for both signatures

    def known(self, inputs: Tensors) -> Tensors:
        rows = self.ids.rows(inputs[ID])
        logits, embedding = (tf.gather(table, tf.maximum(rows, 0)) for table in (self.logits, self.embedding))
        return self._answer(logits, embedding, rows >= 0) | {"known": rows >= 0}

    def new(self, inputs: Tensors) -> Tensors:
        logits, embedding, unknown = self._forward(inputs)
        values = self.views.encoder.unknown_values(self._columns(inputs), rows=tf.size(unknown))
        return self._answer(logits, embedding, unknown >= 0) | {
            "unknown_neighbours": unknown,
            "unknown_values": values,
        }

    def similar(self, inputs: Tensors) -> Tensors:
        rows = self.ids.rows(inputs[ID])
        embedding = tf.gather(self.embedding, tf.maximum(rows, 0))
        return self._nearest(embedding, rows, rows >= 0) | {"known": rows >= 0}

    def similar_to_new(self, inputs: Tensors) -> Tensors:
        _, embedding, unknown = self._forward(inputs)
        nobody = tf.fill(tf.shape(unknown), -1)
        return self._nearest(embedding, nobody, unknown >= 0) | {"unknown_neighbours": unknown}

    def _columns(self, inputs: Tensors) -> Tensors:
        return {column: inputs[name] for name, column in self.inputs.columns.items()}

    def _run_model(self, inputs: Tensors) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        count = tf.shape(next(iter(inputs.values())))[0]
        given, unknown = {}, tf.zeros([count], tf.int32)
        for name, listed in self.inputs.neighbours.items():
            # Messages flow toward the new node, which is against the relation when it is the source.
            wanted = listed.relation, listed.ends == ("source",)
            way = next(way for way in self.views.spec.edge_sets if (way.relation, way.reverse) == wanted)
            lists = neighbour_lists(inputs[name], listed.link)
            given[way.name], missed = self.stored.ids[way.source_type].links(lists, way.unit)
            unknown += missed
        outputs = self.stored.model.forward(
            self.views.view(self._columns(inputs), given, count), RandomMasks()
        )
        return outputs.logits, outputs.embedding, unknown

    def _answer(self, logits: tf.Tensor, embedding: tf.Tensor, answered: tf.Tensor) -> Tensors:
        return self.stored.answer(logits, answered) | {
            "embedding": tf.where(answered[:, None], embedding, 0.0)
        }

    def _nearest(self, embedding: tf.Tensor, own: tf.Tensor, answered: tf.Tensor) -> Tensors:
        query = DenseFeatures(tf.math.l2_normalize(embedding, axis=1))
        nodes, cosines = self.index.search(query, SIMILAR_NODES + 1)
        others = tf.where((nodes != own[:, None]) & answered[:, None], cosines, NO_COSINE)
        cosines, places = tf.math.top_k(others, SIMILAR_NODES)
        names, found = tf.gather(self.names, tf.gather(nodes, places, batch_dims=1)), cosines > NO_COSINE
        return {"similar_ids": tf.where(found, names, ""), "scores": tf.where(found, cosines, 0.0)}


def _trace(function: Callable[[Tensors], Tensors], specs: Mapping[str, tf.TensorSpec]) -> Any:
    named = {name: tf.TensorSpec.from_spec(spec, name) for name, spec in specs.items()}
    return tf.function(lambda **inputs: function(inputs), autograph=False).get_concrete_function(**named)
