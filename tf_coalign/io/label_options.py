"""Where the labels and the split are in the node tables, and the options for reading them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from tf_coalign.errors import InputError
from tf_coalign.io.formats.sources import to_cells
from tf_coalign.io.options import Names, find_column, find_columns, names_columns
from tf_coalign.io.raw_table import RawTable
from tf_coalign.io.splits import FRACTIONS
from tf_coalign.tasks import TASKS

ARRAY_LABEL = "(label array)"


@dataclass(frozen=True)
class LabelOptions:
    """How to read labels. `labels`, `split` and `time` hold column names by node type.

    A type's `split` is one column of split names, or its mask columns.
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
    labelled: Mapping[str, RawTable], split_column: Names, time_column: Names
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """`LabelOptions.split` and `LabelOptions.time`."""
    split = {t: [name] for t, name in find_column(split_column, labelled, "--split-column").items()}
    return split, find_column(time_column, labelled, "--time-column")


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
        sheets[node_type], columns[node_type] = attach_labels(sheets[node_type], label[node_type])
    return columns


def attach_labels(sheet: RawTable, label: Any) -> tuple[RawTable, list[str]]:
    """Adds an array of labels to the sheet, in row order, and returns the new columns' names."""
    try:
        frame = pd.DataFrame(label.toarray() if sp.issparse(label) else label)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"label must name a column, or be an array. Received: {type(label).__name__}."
        ) from error
    if len(frame) != len(sheet) or frame.empty:
        raise InputError(f"label has {len(frame):,} rows, and {sheet.name} has {len(sheet):,}.")
    if frame.shape[1] == 1:
        values = frame.iloc[:, 0]
        cells = to_cells(values.astype(object).mask(values.isin([-1])) if values.isin([-1]).any() else values)
    else:
        if (wrong := ~(frame.isin([0, 1]) | frame.isna()).all(axis=1).to_numpy()).any():
            raise InputError(f"label, row {wrong.argmax()}: a matrix of labels must hold only 0 and 1.")
        marked = sp.csr_array((frame == 1).fillna(False).to_numpy(bool))
        names = pa.array([str(name) for name in frame.columns]).take(marked.indices)
        cells = pa.chunked_array([pa.ListArray.from_arrays(marked.indptr.astype(np.int32), names)])
    return replace(sheet, columns={**sheet.columns, ARRAY_LABEL: cells}), [ARRAY_LABEL]
