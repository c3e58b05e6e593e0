"""Where the labels and the split are in the node tables, and the options for reading them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from tf_coalign.errors import InputError
from tf_coalign.io.formats.frames import to_cells
from tf_coalign.io.options import Names, columns_meant, find_column, find_columns, names_columns
from tf_coalign.io.raw_table import RawTable
from tf_coalign.io.split_columns import mask_columns
from tf_coalign.io.splits import FRACTIONS
from tf_coalign.tasks import TASKS

# The columns that hold labels which were passed as an array, or as a 0/1 matrix.
ARRAY_LABEL, MATRIX_LABEL = "(label array)", "(label matrix)"


@dataclass(frozen=True)
class LabelOptions:
    """How to read labels. `labels`, `split` and `time` hold column names by node type.

    A type's `split` is one column of split names, or its mask columns. `spelling` is the `parse_options` of
    a column of numbers.
    """

    labels: Mapping[str, Sequence[str]]
    split: Mapping[str, Sequence[str]] = field(default_factory=dict)
    time: Mapping[str, str] = field(default_factory=dict)
    separator: str | None = None
    fractions: Sequence[float] = FRACTIONS
    seed: int = 0
    task: str | None = None
    unlabelled: Sequence[str] = ()
    keep_class: Sequence[str] = ()
    spelling: Mapping[str, Any] = field(default_factory=dict)

    def layout(self) -> dict[str, Any]:
        """What `Tables.layout` records, so that labels can be read and split again."""
        draw = {"fractions": [float(share) for share in self.fractions], "seed": int(self.seed)}
        return {"labels": asdict(self) | draw} | ({} if self.split or self.time else {"drawn_split": draw})


def check_task(task: str | None) -> None:
    if task == "links":
        raise InputError("Predicting links is not supported yet.")
    if task is not None and task not in TASKS:
        raise InputError(f"--task must be one of {', '.join(TASKS)}. Received: {task!r}.")


def find_split(
    labelled: Mapping[str, RawTable], split_column: Names, time_column: Names, drop: Names = None
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """`LabelOptions.split` and `LabelOptions.time`. Without either option, mask columns are the split."""
    masks = {
        t: found
        for t, sheet in labelled.items()
        if (found := mask_columns(sheet, columns_meant(drop, sheet, t)))
    }
    named = find_column(split_column, labelled, "--split-column")
    times = find_column(time_column, labelled, "--time-column")
    if not named and not times:
        return masks, {}
    return {t: masks[t] if name in masks.get(t, ()) else [name] for t, name in named.items()}, times


def find_labels(label: Any, sheets: dict[str, RawTable]) -> dict[str, list[str]]:
    """The label columns by type. Arrays of labels are added to `sheets` as columns."""
    if names_columns(label):
        return find_columns(label, sheets, "--label")
    if not isinstance(label, Mapping):
        if len(sheets) > 1:
            raise InputError("With several node types, pass an array of labels as {type: array}.")
        label = dict.fromkeys(sheets, label)
    if not label or not set(label) <= set(sheets):
        raise InputError(f"label must have node types as its keys: {list(sheets)}. Received: {list(label)}.")
    columns = {}
    for node_type in filter(label.__contains__, sheets):
        sheet = sheets[node_type]
        name, cells = _array_column(label[node_type])
        if len(cells) != len(sheet):
            raise InputError(f"label has {len(cells):,} rows, and {sheet.name} has {len(sheet):,}.")
        sheets[node_type], columns[node_type] = replace(sheet, columns={**sheet.columns, name: cells}), [name]
    return columns


def _array_column(label: Any) -> tuple[str, pa.ChunkedArray]:
    """A column of labels. A row of a matrix becomes the list of its labels, or null if it holds a NaN."""
    if sp.issparse(label) and label.ndim == 2 and label.shape[1] > 1:
        matrix, names = sp.csr_array(label, dtype=np.float32, copy=True), range(label.shape[1])
        matrix.sum_duplicates()
    else:
        try:
            frame = pd.DataFrame(label.toarray() if sp.issparse(label) else label)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"label must name a column, or be an array. Received: {type(label).__name__}."
            ) from error
        if frame.shape[1] < 2:
            return ARRAY_LABEL, to_cells(frame.iloc[:, 0] if frame.shape[1] else pd.Series([], dtype="str"))
        values = np.where(frame.isin([0, 1]), frame.isin([1]), np.where(frame.isna(), np.nan, np.inf))
        matrix, names = sp.csr_array(values), frame.columns
    matrix.eliminate_zeros()
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    if len(wrong := rows[(matrix.data != 1) & ~np.isnan(matrix.data)]):
        raise InputError(f"label, row {wrong[0]}: a matrix of labels must hold only 0 and 1, or NaN.")
    missing = np.bincount(rows[np.isnan(matrix.data)], minlength=matrix.shape[0]) > 0
    items = pa.array([str(name) for name in names]).take(matrix.indices)
    lists = pa.ListArray.from_arrays(matrix.indptr.astype(np.int32), items, mask=pa.array(missing))
    return MATRIX_LABEL, pa.chunked_array([lists])
