"""The options for reading a graph, and how their names are matched to types, relations and columns."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tf_coalign.errors import InputError
from tf_coalign.io.formats.sources import Source
from tf_coalign.io.raw_table import RawTable, listing, plain
from tf_coalign.io.splits import FRACTIONS, check_fractions
from tf_coalign.io.tables import Kind

type Names = str | Iterable[str] | None
type Nodes = Source | Mapping[str, Source]
type Edges = Source | Mapping[Any, Source] | None
type Key = tuple[str, str, str]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a graph. A column is named "column", "type.column" or "relation.column", in any case.

    Attributes:
        label: A column; a list of columns, which within one type hold 0 or 1; an array of classes or
            numbers, with None or NaN for no label; a 0/1 matrix; or a mapping from node type to an array.
        labels: A table that holds the label: by id, or in row order if it has no other column.
        task: "classification", "multilabel" or "regression". None infers it from the labels.
        unlabelled: Label cells that mean "no label", besides the usual ones such as `unknown` and -1.
        keep_class: Label cells that look like "no label", but are classes.
        label_separator: Splits a cell into several labels. None infers it, and "" never splits.
        link: Columns whose values become nodes, each as "COLUMN[,COLUMN][=TYPE]".
        id_column: Otherwise the column called `id`, or the first if it holds ids. "" numbers the rows.
        type_column: The column that gives each node's type.
        source_column, target_column: Otherwise `source` and `target`, or the columns that hold ids.
        weight_column: Otherwise the column called `weight`, if there is one.
        relation_column: Gives each edge's relation. Else `relation`, `predicate` or `:TYPE`; "": none.
        directed: Whether `a,b` and `b,a` are different edges; or the relations in which they are.
        kinds: A `Kind` for each column that should not be inferred. Such a column is always kept.
        drop: Columns not to learn from.
        split_column: A column of `train`, `val`, `test` or nothing.
        splits: A folder with files of ids called `train`, `val` or `valid`, and `test`.
        time_column: A column of numbers or dates. The earliest nodes train and the latest test.
        fractions: The shares of train, val and test, where the split is not given.
        seed: Draws the split.
        encoding: For text files that are not UTF-8, UTF-16 or Windows-1252.
        header: Whether text files start with their columns' names. None works it out for each.
        drop_unknown_edges: Drop edges to unlisted nodes, which are otherwise refused.
    """

    label: Any = None
    labels: Source | None = None
    task: str | None = None
    unlabelled: Names = ()
    keep_class: Names = ()
    label_separator: str | None = None
    link: Names = ()
    id_column: Names = None
    type_column: str | None = None
    source_column: str | None = None
    target_column: str | None = None
    weight_column: Names = None
    relation_column: str | None = None
    directed: bool | Names = False
    kinds: Mapping[str, str] | None = None
    drop: Names = ()
    split_column: Names = None
    splits: str | os.PathLike[str] | None = None
    time_column: Names = None
    fractions: Sequence[float] = FRACTIONS
    seed: int = 0
    encoding: str | None = None
    header: bool | None = None
    drop_unknown_edges: bool = False

    def __post_init__(self) -> None:
        check_fractions(self.fractions)
        splitters = {
            "--split-column": self.split_column,
            "--splits": self.splits,
            "--time-column": self.time_column,
        }
        if len(given := [flag for flag, value in splitters.items() if value]) > 1:
            raise InputError(f"Pass either {given[0]} or {given[1]}, not both.")

    @property
    def label_names(self) -> list[str]:
        """The label's columns, unless it is an array."""
        return as_list(self.label) if names_columns(self.label) else []

    @property
    def target_names(self) -> list[str]:
        """The columns of the label and of the split, none of which can be the id."""
        return [*self.label_names, *as_list(self.split_column), *as_list(self.time_column)]


def as_list(names: Any) -> list[str]:
    if names is None:
        return []
    return [str(name) for name in names] if pd.api.types.is_list_like(names) else [str(names)]


def relation_key(name: Any) -> Key:
    """The parts of "source_type:name:target_type", or of such a tuple."""
    parts = name if isinstance(name, tuple) else str(name).split(":")
    if len(parts) != 3 or not all(isinstance(part, str) and part and ":" not in part for part in parts):
        raise InputError(f"A relation is named SOURCE_TYPE:NAME:TARGET_TYPE. Received: {name!r}.")
    return parts[0], parts[1], parts[2]


def directed_relations(directed: bool | Names, keys: Collection[Key]) -> set[Key]:
    """The relations that the option `directed` means. Each is named by its name or its whole key."""
    if isinstance(directed, bool | int | np.bool_):
        return set(keys) if directed else set()
    found = set()
    for name in as_list(directed):
        if not (matches := {key for key in keys if plain(name) in (plain(key[1]), plain(":".join(key)))}):
            have = listing(dict.fromkeys(key[1] for key in keys))
            raise InputError(f"There is no relation {name!r} for --directed-relation. There are {have}.")
        found |= matches
    return found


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


def columns_meant(names: Names, sheet: RawTable, owner: str) -> list[str]:
    """The columns of one table that "[owner.]column" `names` mean. Names that it lacks are passed over."""
    found = (sheet.find(name, name.removeprefix(f"{owner}.")) for name in as_list(names))
    return list(dict.fromkeys(filter(None, found)))


def require_columns(names: Names, sheets: Iterable[tuple[str, RawTable]], option: str) -> None:
    """Refuses a name that means no column in any table. Each table comes with its type or relation."""
    tables = list(sheets)
    for name in as_list(names):
        if tables and not any(columns_meant(name, sheet, owner) for owner, sheet in tables):
            find_columns(name, dict(tables), option)


def find_column(names: Names, sheets: Mapping[str, RawTable], option: str) -> dict[str, str]:
    """Like `find_columns`, for options of which a type has one. The last name wins."""
    return {node_type: columns[-1] for node_type, columns in find_columns(names, sheets, option).items()}


def kinds_meant(kinds: Mapping[str, Kind] | None, sheet: RawTable, owner: str) -> dict[str, Kind]:
    """The kinds that the option `kinds` sets for the columns of one table."""
    return {
        column: kind for name, kind in (kinds or {}).items() for column in columns_meant(name, sheet, owner)
    }


def names_columns(label: Any) -> bool:
    """Whether `label` names columns. A list that repeats a string holds the labels themselves."""
    if isinstance(label, list | tuple):
        return all(isinstance(name, str) for name in label) and 0 < len(set(label)) == len(label)
    return isinstance(label, str)
