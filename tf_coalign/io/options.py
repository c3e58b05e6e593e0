"""Matches the names in options to node types, relations and columns."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from tf_coalign.errors import InputError
from tf_coalign.io.columns.kinds import check_kind
from tf_coalign.io.formats.sources import Source, to_cells
from tf_coalign.io.raw_table import RawTable, listing
from tf_coalign.io.tables import DEFAULT_RELATION, Kind

type Names = str | Iterable[str] | None
type Nodes = Source | Mapping[str, Source]
type Edges = Source | Mapping[Any, Source] | None
type Key = tuple[str, str, str]

ARRAY_LABEL = "(label array)"


def as_list(names: Names) -> list[str]:
    return (
        []
        if names is None
        else [str(name) for name in names]
        if pd.api.types.is_list_like(names)
        else [str(names)]
    )


def relation_sources(edges: Edges, types: Collection[str]) -> dict[Key, Source]:
    """The source of each relation, by its source type, name and target type."""
    if edges is None:
        return {}
    if not isinstance(edges, Mapping):
        if len(types) > 1:
            raise InputError(
                "With several node types, name each relation: --edges SOURCE_TYPE:NAME:TARGET_TYPE=FILE."
            )
        (only,) = types
        return {(only, DEFAULT_RELATION, only): edges}
    sources = {}
    for key, source in edges.items():
        parts = key if isinstance(key, tuple) else str(key).split(":")
        if len(parts) != 3 or not all(isinstance(part, str) and part and ":" not in part for part in parts):
            raise InputError(f"A relation is named SOURCE_TYPE:NAME:TARGET_TYPE. Received: {key!r}.")
        if unknown := sorted({parts[0], parts[2]} - set(types)):
            raise InputError(
                f"Relation {key!r} needs the node type {unknown[0]!r}, and the types are {listing(types)}."
                f" Pass --nodes {unknown[0]}=FILE."
            )
        sources[parts[0], parts[1], parts[2]] = source
    return sources


def own_names(names: Iterable[str], node_type: str, types: Collection[str]) -> list[str]:
    """The columns that "[type.]column" `names` may ask of one type."""
    return [
        name.removeprefix(f"{node_type}.")
        for name in names
        if name.startswith(f"{node_type}.") or not name.startswith(tuple(f"{other}." for other in types))
    ]


def find_columns(names: Names, sheets: Mapping[str, RawTable], option: str) -> dict[str, list[str]]:
    """The columns that "[type.]column" `names` mean, by type. A bare name means every table that has it."""
    found: dict[str, list[str]] = {}
    for name in as_list(names):
        asked = {t: own for t in sheets for own in own_names([name], t, sheets)}
        matches = {
            t: column
            for t in sheets
            if (column := sheets[t].find(name) or sheets[t].find(*own_names([name], t, sheets)))
        }
        if not matches:
            have = "; ".join(f"{sheets[t].name} has {listing(sheets[t].columns)}" for t in asked)
            positional = name == "last" or name.rstrip("0123456789").endswith("column")
            hint = " If the first row is data, pass --no-header." if positional else ""
            raise InputError(f"There is no column {name!r} for {option}: {have}.{hint}")
        for node_type, column in matches.items():
            if column not in found.setdefault(node_type, []):
                found[node_type].append(column)
    return {node_type: found[node_type] for node_type in sheets if node_type in found}


def find_column(names: Names, sheets: Mapping[str, RawTable], option: str) -> dict[str, str]:
    """Like `find_columns`, for options of which a type has one. The last name wins."""
    return {node_type: columns[-1] for node_type, columns in find_columns(names, sheets, option).items()}


def find_kinds(kinds: Mapping[str, Any], sheets: Mapping[str, RawTable]) -> dict[str, dict[str, Kind]]:
    found: dict[str, dict[str, Kind]] = {node_type: {} for node_type in sheets}
    for name, kind in kinds.items():
        check_kind(kind, f"--kind {name}={kind}")
        for node_type, column in find_column(name, sheets, "--kind").items():
            found[node_type][column] = kind
    return found


def names_columns(label: Any) -> bool:
    """Whether `label` names columns. A list that repeats a string holds the labels themselves."""
    if isinstance(label, list | tuple):
        return all(isinstance(name, str) for name in label) and 0 < len(set(label)) == len(label)
    return isinstance(label, str)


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
