"""Asks an export, in this process or on a TF Serving server."""

from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.new_data.read import read_new
from tf_coalign.io.output import join_labels
from tf_coalign.serving.clients.local import Local
from tf_coalign.serving.clients.rest import Rest
from tf_coalign.serving.description import (
    DESCRIBE,
    ID,
    KNOWN,
    NEW,
    SIMILAR,
    SIMILAR_TO_NEW,
    Arrays,
    Description,
    strings,
)
from tf_coalign.serving.instances import instances, usable_edges

TIMEOUT = 30.0
BATCH_SIZE = 256

Tabulate = Callable[[Any, Arrays], pd.DataFrame]


class Client:
    """Every table that it returns lists what was ignored or unknown in `table.attrs["notes"]`.

    Args:
        model: An export folder, `http://HOST:PORT/v1/models/NAME` or `grpc://HOST:PORT/NAME`.
        timeout: The seconds to wait for each of a server's answers.
        batch_size: The most instances in one request.

    Example:
        >>> Client("saved_models/papers").predict("new_papers.csv", "new_cites.csv")
    """

    def __init__(self, model: str | Path, *, timeout: float = TIMEOUT, batch_size: int = BATCH_SIZE) -> None:
        if not (timeout > 0 and batch_size > 0):
            raise InputError(
                f"`timeout` and `batch_size` must be positive. Received: {timeout}, {batch_size}."
            )
        self.batch_size, self._send = batch_size, _connect(str(model), timeout)
        if isinstance(self._send, Local):
            text = self._send.description()
        else:
            text = next(iter(self.request(DESCRIBE, {ID: [""]}).values()))[0]
        self.description = Description.from_json(text, str(model))

    def lookup(self, ids: Iterable[Any], node_type: str | None = None) -> pd.DataFrame:
        """`id`, `label`, `probability` and `known`, as stored for nodes of the exported graph."""
        return self._by_id(KNOWN, self._labels, ids, node_type)

    def predict(self, nodes: Any, edges: Any = None, *, encoding: str | None = None) -> pd.DataFrame:
        """`id`, `label`, `probability` and `unknown_neighbours` for new nodes, given as to `read_graph`."""
        return self._for_new(NEW, self._labels, nodes, edges, encoding)

    def similar(self, ids: Iterable[Any], node_type: str | None = None) -> pd.DataFrame:
        """`id`, `similar_id` and `score`: each id's nearest nodes, by the cosine of their embeddings."""
        return self._by_id(SIMILAR, _pairs, ids, node_type)

    def similar_to_new(self, nodes: Any, edges: Any = None, *, encoding: str | None = None) -> pd.DataFrame:
        """The same for new nodes."""
        return self._for_new(SIMILAR_TO_NEW, _pairs, nodes, edges, encoding)

    def request(self, signature: str, inputs: Mapping[str, Any]) -> Arrays:
        """All outputs of a signature, such as `embedding`, for inputs with one row for each instance."""
        columns = {name: _column(values) for name, values in inputs.items()}
        counts = {values.shape[0] for values in columns.values()}
        if len(counts) != 1 or not (count := max(counts)):
            raise InputError(
                f"The inputs must have the same number of rows, at least one. Received: {counts}."
            )
        parts = [
            self._send(signature, {k: _dense(v[start : start + self.batch_size]) for k, v in columns.items()})
            for start in range(0, count, self.batch_size)
        ]
        return {name: _decoded(np.concatenate([part[name] for part in parts])) for name in parts[0]}

    def _by_id(self, signature: str, tabulate: Tabulate, ids: Any, node_type: str | None) -> pd.DataFrame:
        ids = strings([ids] if isinstance(ids, str | int) else ids)
        outputs = self.request(self.description.signature(signature, node_type), {ID: ids})
        table, unknown = tabulate(ids, outputs), ids[~outputs["known"]]
        table.attrs["notes"] = [f"Unknown ids: {len(unknown):,}, such as {i!r}." for i in unknown[:1]]
        return table

    def _for_new(
        self, signature: str, tabulate: Tabulate, nodes: Any, edges: Any, encoding: str | None
    ) -> pd.DataFrame:
        description = self.description
        new = read_new(description.schema, nodes, edges, encoding=encoding, knows=self._knows)
        asked = {name: table.ids for name, table in new.nodes.items() if name in description.inputs}
        if not asked:
            raise InputError(
                f"The model answers for {list(description.inputs)}. Received: {list(new.nodes)}."
            )
        notes = [*new.notes]
        notes += [
            f"Nodes of type {name} get no prediction: ignored." for name in new.nodes if name not in asked
        ]
        unseen = {name: ids[~self._knows(name, ids)] for name, ids in asked.items()}
        if seen := sum(len(asked[name]) - len(unseen[name]) for name in asked):
            notes.append(
                f"Ids that the export already knows: {seen:,}. "
                "They were answered as new nodes, from the columns and edges given here."
            )
        usable, tables, unknown = usable_edges(new, asked, unseen, notes), [], 0
        for name, ids in asked.items():
            inputs = instances(new, name, description.inputs[name], usable)
            outputs = self.request(description.signature(signature, name), inputs)
            table = tabulate(strings(ids), outputs)
            tables.append(table.assign(type=name) if len(description.inputs) > 1 else table)
            unknown += outputs["unknown_neighbours"].sum()
        if unknown:
            notes.append(f"Edges to ids that the export does not know, ignored: {unknown:,}.")
        table = pd.concat(tables, ignore_index=True)
        table.attrs["notes"] = notes
        return table

    def _knows(self, node_type: str, ids: Collection[str]) -> NDArray[np.bool_]:
        if not len(ids) or node_type not in self.description.inputs:
            return np.zeros(len(ids), bool)
        return self.lookup(ids, node_type)["known"].to_numpy(bool)

    def _labels(self, ids: Any, outputs: Arrays) -> pd.DataFrame:
        label, probability = join_labels(
            self.description.classes, outputs["chosen"], outputs["probabilities"]
        )
        flags = {name: outputs[name] for name in ("known", "unknown_neighbours") if name in outputs}
        probability = np.where(flags.get("known", True), probability, np.nan).astype(np.float32)
        return pd.DataFrame({"id": ids, "label": label, "probability": probability}).assign(**flags)


def _connect(model: str, timeout: float) -> Callable[[str, Arrays], Arrays]:
    if model.startswith(("grpc://", "grpcs://")):
        from tf_coalign.serving.clients.grpc import Grpc  # its messages are defined in TensorFlow

        return Grpc(model, timeout)
    return Rest(model, timeout) if "://" in model else Local(Path(model))


def _pairs(ids: Any, outputs: Arrays) -> pd.DataFrame:
    row, place = np.nonzero(outputs["similar_ids"] != "")
    found = {"similar_id": outputs["similar_ids"][row, place], "score": outputs["scores"][row, place]}
    return pd.DataFrame({"id": ids[row], **found})


def _column(values: Any) -> Any:
    """In the types of the signatures, which gRPC needs exactly: strings, float64 numbers, float32 vectors."""
    if sp.issparse(values):
        return sp.csr_array(values, dtype=np.float32)
    array = np.asarray(values)
    if array.dtype.kind in "OUS":
        return np.asarray(values, object)
    return array.astype(np.float64 if array.ndim == 1 else np.float32, copy=False)


def _dense(values: Any) -> Any:
    return values.toarray() if sp.issparse(values) else values


def _decoded(values: Any) -> Any:
    return np.frompyfunc(bytes.decode, 1, 1)(values) if isinstance(values.flat[0], bytes) else values
