"""A user's own GraphTensor, or a TF-GNN schema with TFRecords, as tables that `read_tables` takes."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
from google.protobuf import text_format
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.graph._tfgnn import tfgnn

Frames = dict[Any, pd.DataFrame]
ID_FEATURES = ("#id", "id")


def read_records(schema: str | Path, records: str | Path | Iterable[str | Path]) -> list[tfgnn.GraphTensor]:
    """The graphs in TFRecord files of `tf.train.Example`, which a text-format `GraphSchema` describes."""
    paths = [str(path) for path in ([records] if isinstance(records, str | Path) else records)]
    try:
        spec = tfgnn.create_graph_spec_from_schema_pb(tfgnn.read_schema(str(schema)))
        return list(
            tf.data.TFRecordDataset(paths).map(lambda record: tfgnn.parse_single_example(spec, record))
        )
    except tf.errors.OpError as error:
        raise InputError(f"Cannot read {', '.join(paths)} by the schema {schema}: {error.message}") from error
    except (text_format.ParseError, ValueError) as error:
        raise InputError(f"{schema}: not a TF-GNN graph schema: {error}") from error


def to_frames(graphs: Iterable[Any]) -> tuple[Frames, Frames]:
    """Node and edge tables of the graphs together.

    A feature called `#id` or `id` is the id, so a node may occur in several graphs. Without one, nodes are
    numbered through the graphs. Auxiliary sets, whose names start with an underscore, are left out.
    """
    nodes: dict[Any, list[pd.DataFrame]] = {}
    edges: dict[Any, list[pd.DataFrame]] = {}
    for given in graphs:
        if not isinstance(given, tfgnn.GraphTensor):
            raise InputError(f"Expected a GraphTensor. Received: {type(given).__name__}.")
        graph = given.merge_batch_to_components() if given.rank else given
        for name, node_set in sorted(graph.node_sets.items()):
            if not tfgnn.get_aux_type_prefix(name):
                columns = _columns(node_set)
                before = sum(map(len, nodes.setdefault(name, [])))
                ids = next(
                    (columns.pop(key) for key in ID_FEATURES if key in columns),
                    before + np.arange(node_set.total_size),
                )
                nodes[name].append(pd.DataFrame({"id": ids, **columns}))
        for name, edge_set in sorted(graph.edge_sets.items()):
            ends = edge_set.adjacency
            if {ends.source_name, ends.target_name} <= set(nodes) and not tfgnn.get_aux_type_prefix(name):
                source = _ids_at(nodes[ends.source_name][-1], ends.source, name)
                target = _ids_at(nodes[ends.target_name][-1], ends.target, name)
                frame = pd.DataFrame({**_columns(edge_set), "source": source, "target": target})
                edges.setdefault((ends.source_name, name, ends.target_name), []).append(frame)
    if not nodes:
        raise InputError("There is no graph with a node set to read.")
    node_frames, edge_frames = (
        {key: pd.concat(parts, ignore_index=True) for key, parts in sets.items()} for sets in (nodes, edges)
    )
    return node_frames, edge_frames


def _ids_at(nodes: pd.DataFrame, index: tf.Tensor, edge_set: str) -> NDArray[Any]:
    at = index.numpy()
    if ((at < 0) | (at >= len(nodes))).any():
        raise InputError(f"Edge set {edge_set!r} has an index outside its node set of {len(nodes)}.")
    return nodes["id"].to_numpy()[at]


def _columns(piece: Any) -> dict[str, Any]:
    columns = {}
    for name, values in sorted(piece.features.items()):
        if values.dtype == tf.string:
            joined = (
                tf.strings.reduce_join(values, list(range(1, values.shape.rank)), separator=" ")
                if values.shape.rank > 1
                else values
            )
            columns[name] = pd.Series(joined.numpy()).str.decode("utf-8", "replace")
        else:
            array = (values.to_tensor() if isinstance(values, tf.RaggedTensor) else values).numpy()
            array = array.reshape(len(array), np.prod(array.shape[1:], dtype=int))
            columns[name] = array[:, 0] if array.shape[1] == 1 else list(array)
    return columns
