"""One call of the client: all of its requests, sent to one version of a model, and their tables."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.new_data.read import read_new
from tf_coalign.serving.clients.transport import Version, malformed
from tf_coalign.serving.description import ID, KNOWN, SIMILAR, SIMILAR_TO_NEW, Arrays, Description, strings
from tf_coalign.serving.instances import instances, usable_edges
from tf_coalign.tasks import TASKS

# Outputs besides the task's: their NumPy dtype kinds, and the shape of a row.
FLAG_TYPES = {"known": ("b", ()), "unknown_neighbours": ("iu", ())}


class Session:
    """Reads every answer by the description of the version that gave it."""

    def __init__(self, version: Version, address: str, batch_size: int) -> None:
        self.version, self.address, self.batch_size = version, address, batch_size
        self.description = Description.from_json(version.description, address)

    def request(self, signature: str, inputs: Mapping[str, Any]) -> Arrays:
        """Sends the inputs in batches, and joins the outputs."""
        columns = {name: _column(values) for name, values in inputs.items()}
        counts = {values.shape[0] for values in columns.values()}
        if len(counts) != 1 or not (count := max(counts)):
            raise InputError(
                f"The inputs must have the same number of rows, at least one. Received: {counts}."
            )
        parts, layouts = [], []
        for start in range(0, count, self.batch_size):
            batch = {
                name: _dense(values[start : start + self.batch_size]) for name, values in columns.items()
            }
            outputs, rows = self.version.send(signature, batch), min(self.batch_size, count - start)
            if (found := {values.shape[:1] for values in outputs.values()}) != {(rows,)}:
                lengths = sorted(length for shape in found for length in shape)
                raise malformed(
                    self.address, f"{rows} instances were sent, and the outputs have {lengths} rows"
                )
            parts.append(outputs)
            layouts.append(
                {name: (values.shape[1:], values.dtype == object) for name, values in outputs.items()}
            )
            if layouts[-1] != layouts[0]:
                raise malformed(self.address, "its batches have different outputs")
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def for_known(self, signature: str, ids: NDArray[Any], node_type: str | None) -> pd.DataFrame:
        """The table of a signature that takes the ids of exported nodes."""
        outputs = self.request(self.description.signature(signature, node_type), {ID: ids})
        table, unknown = self._table(signature, ids, outputs), ids[~self._output(outputs, "known")]
        table.attrs["notes"] = [f"Unknown ids: {len(unknown):,}, such as {i!r}." for i in unknown[:1]]
        return table

    def for_new(self, signature: str, nodes: Any, edges: Any, encoding: str | None) -> pd.DataFrame:
        """The table of a signature that takes new nodes' columns and neighbours."""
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
        if seen := sum(len(asked[name]) - len(unseen[name]) for name in asked if name not in new.numbered):
            notes.append(
                f"Ids that the export already knows: {seen:,}. "
                "They were answered as new nodes, from the columns and edges given here."
            )
        usable, tables, unknown, unseen_values = usable_edges(new, asked, unseen, notes), [], 0, 0
        for name, ids in asked.items():
            inputs = instances(new, name, description.inputs[name], usable)
            outputs = self.request(description.signature(signature, name), inputs)
            table = self._table(signature, strings(ids), outputs)
            tables.append(table.assign(type=name) if len(description.inputs) > 1 else table)
            unknown += self._output(outputs, "unknown_neighbours").sum()
            unseen_values += int(np.sum(outputs.get("unknown_values", 0)))  # format 1 does not count them
        if unseen_values:
            notes.append(f"Category values that training never saw, read as 'other': {unseen_values:,}.")
        if unknown:
            notes.append(f"Edges to ids that the export does not know, ignored: {unknown:,}.")
        table = pd.concat(tables, ignore_index=True)
        table.attrs["notes"] = notes
        return table

    def _knows(self, node_type: str, ids: Collection[str]) -> NDArray[np.bool_]:
        if not len(ids) or node_type not in self.description.inputs:
            return np.zeros(len(ids), bool)
        outputs = self.request(self.description.signature(KNOWN, node_type), {ID: strings(ids)})
        return self._output(outputs, "known")

    def _table(self, signature: str, ids: NDArray[Any], outputs: Arrays) -> pd.DataFrame:
        tabulate = self._similar_pairs if signature in (SIMILAR, SIMILAR_TO_NEW) else self._predictions
        return tabulate(ids, outputs)

    def _predictions(self, ids: NDArray[Any], outputs: Arrays) -> pd.DataFrame:
        task = TASKS[self.description.task](self.description.classes)
        found = {name: self._output(outputs, name, wanted) for name, wanted in task.prediction_types.items()}
        flags = {name: self._output(outputs, name) for name in FLAG_TYPES if name in outputs}
        table = pd.DataFrame({"id": ids, **task.columns(found)})
        if "known" in flags:
            table.loc[~flags["known"], table.select_dtypes("number").columns] = np.nan
        return table.assign(**flags)

    def _similar_pairs(self, ids: NDArray[Any], outputs: Arrays) -> pd.DataFrame:
        similar = self._output(outputs, "similar_ids", ("O", (None,)))
        scores = self._output(outputs, "scores", ("fiu", similar.shape[1:]))
        row, place = np.nonzero(similar != "")
        return pd.DataFrame({"id": ids[row], "similar_id": similar[row, place], "score": scores[row, place]})

    def _output(
        self, outputs: Arrays, name: str, wanted: tuple[str, tuple[Any, ...]] | None = None
    ) -> NDArray[Any]:
        """One output, checked for its type and shape."""
        if name not in outputs:
            raise malformed(self.address, f"it lacks the output {name!r}")
        values, (kinds, shape) = outputs[name], wanted or FLAG_TYPES[name]
        if (
            values.dtype.kind not in kinds
            or values.ndim != 1 + len(shape)
            or shape not in ((None,), values.shape[1:])
        ):
            raise malformed(self.address, f"{name!r} has type {values.dtype} and shape {values.shape}")
        return values


def _column(values: Any) -> Any:
    """Casts an input to the exact type that gRPC needs: strings, float64 numbers or float32 vectors."""
    if sp.issparse(values):
        return sp.csr_array(values, dtype=np.float32)
    array = np.asarray(values)
    if array.dtype.kind in "OUS":
        return np.asarray(values, object)
    return array.astype(np.float64 if array.ndim == 1 else np.float32, copy=False)


def _dense(values: Any) -> Any:
    return values.toarray() if sp.issparse(values) else values
