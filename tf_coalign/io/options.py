"""Matches the names in options to node types, relations and columns."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pandas as pd

from tf_coalign.errors import InputError
from tf_coalign.io.columns.kinds import check_kind
from tf_coalign.io.formats.sources import Source
from tf_coalign.io.raw_table import RawTable, listing
from tf_coalign.io.tables import DEFAULT_RELATION, Kind

type Names = str | Iterable[str] | None
type Nodes = Source | Mapping[str, Source]
type Edges = Source | Mapping[Any, Source] | None
type Key = tuple[str, str, str]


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
