"""Chooses the edge columns to learn from."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.columns.choose import choose_columns
from tf_coalign.io.columns.leaks import LeakCheck
from tf_coalign.io.edges.edge_table import EdgeTable
from tf_coalign.io.edges.read import EndRows
from tf_coalign.io.options import Key, ReadOptions, columns_meant, kinds_meant
from tf_coalign.io.raw_table import RawTable, listing, plain
from tf_coalign.io.shapes.edge_summaries import EdgeSummaries, Values, as_numbers, statistics_of
from tf_coalign.io.shapes.groups import group_codes
from tf_coalign.io.tables import Column

MAX_COLUMNS = 32
MAX_CATEGORIES = 8
# Fewer repeated rows than these are slips in a plain list of edges, and say nothing about the nodes.
MIN_REPEATS, MIN_REPEAT_SHARE = 10, 0.05
KINDS = ("number", "date", "category")
RELATION_NAMES = ("type", "edge_type", "rel", "rel_type", "relation_type", "relationship", "label", "kind")


def plan_summaries(
    key: Key,
    prefix: str,
    edges: EdgeTable,
    ends: EndRows,
    merged: int,
    sizes: Mapping[str, int],
    leaks: Mapping[str, LeakCheck | None],
    options: ReadOptions,
    notes: list[str],
) -> tuple[EdgeSummaries | None, dict[str, Values]]:
    """The relation's summaries, and the values of their columns. A plain list of edges has none.

    Args:
        merged: How many of the table's rows are no edge of their own in the relation.
        sizes: The number of nodes of each type.
        leaks: The check of each type.
    """
    sheet = edges.sheet
    kinds, dropped = kinds_meant(options.kinds, sheet, key[1]), columns_meant(options.drop, sheet, key[1])
    names = [
        name for name in sheet.columns if name not in (edges.source, edges.target, edges.weight, *dropped)
    ]
    plans: dict[str, dict[str, Any]] = {}
    values, unused = {}, []
    for name in names if len(sheet) else ():
        parse_options: dict[str, Any] = {}
        column = _read(sheet, name, kinds, parse_options, notes) if len(plans) < MAX_COLUMNS else None
        plan = column and _plan(column, parse_options.get(name, {}))
        if not column or not plan:
            unused.append(name)
            continue
        numbers = as_numbers(column, plan.get("values", ()))
        checks = [
            (check, _probes(column, plan, numbers, rows, sizes[t]))
            for t, rows in zip(key[::2], ends, strict=True)
            if (check := leaks[t])
        ]
        if reason := _leak(name, checks, name in kinds, notes):
            keep = f"--kind {name}={column.kind} keeps it"
            notes.append(f"{sheet.name}: edge column {name!r} left out, as {reason}. {keep}.")
            continue
        if column.kind == "category" and plain(name) in RELATION_NAMES:
            notes.append(f"{sheet.name}: if {name!r} names relations, pass --relation-column {name}.")
        plans[name], values[name] = plan, numbers
    if unused:
        notes.append(f"{sheet.name}: edge columns not used: {listing(unused, 6)}.")
    if not plans and not (merged >= MIN_REPEATS and _has_repeats(ends)):
        return None, {}
    if edges.weight and edges.weight not in dropped:
        plans[edges.weight] = {"kind": "number", "parse_options": {}, "optional": True}
        values |= EdgeSummaries(prefix, {edges.weight: plans[edges.weight]}).read(edges)
    notes.append(
        f"{':'.join(key)}: each node's number of rows in each direction is a feature"
        + (f", and so are summaries of {listing(plans, 6)}." if plans else ", as edges repeat.")
    )
    return EdgeSummaries(prefix, plans), values


def _read(
    sheet: RawTable, name: str, kinds: Mapping[str, str], parse_options: dict[str, Any], notes: list[str]
) -> Column | None:
    """Reads a column as a node's would be, which leaves out ids and splits."""
    if name in kinds and kinds[name] not in KINDS:
        return None
    if name not in kinds and plain(name) in ("id", "edge_id", "key"):
        return None
    try:
        return choose_columns(sheet, [name], kinds, None, "", parse_options, []).get(name)
    except InputError as error:
        if name in kinds:
            raise
        notes.append(str(error))
        return None


def _plan(column: Column, parse_options: dict[str, Any]) -> dict[str, Any] | None:
    """None for a column that has no summaries, or whose cells are all the same."""
    if column.kind not in KINDS:
        return None
    plan = {"kind": column.kind, "parse_options": parse_options}
    if column.kind == "category":
        _, spellings = group_codes(column.values)
        values = [value for value in spellings.index[: MAX_CATEGORIES + 1] if value][:MAX_CATEGORIES]
        return plan | {"values": values} if len(spellings) > 1 else None
    return plan if _varies(pd.Series(column.values)) else None


def _varies(values: pd.Series) -> bool:
    return bool(values.notna().any() and (values != values.iloc[0]).any())


def _probes(
    column: Column, plan: Mapping[str, Any], numbers: Values, rows: NDArray[np.int32], count: int
) -> dict[str, Column]:
    """Node columns that would copy the label if the edges' values at this end did, on all rows or on one."""
    listed = np.flatnonzero(rows >= 0)
    statistics = statistics_of(plan, numbers[listed], rows[listed], count)
    if column.kind != "category":
        return {name: Column("number", values) for name, values in statistics.items() if name != "sum"}
    last = np.full(count, -1)
    np.maximum.at(last, rows[listed], listed)
    cells = pd.Series(column.values.array.take(last, allow_fill=True, fill_value=""))
    shares = list(statistics.items())[:2]
    return {"": Column("category", cells)} | {name: Column("number", np.ceil(v)) for name, v in shares}


def _leak(
    name: str, checks: list[tuple[LeakCheck, dict[str, Column]]], kept: bool, notes: list[str]
) -> str | None:
    """The reason to leave the edge column out, if any. A suspect that stays is named, as a node's is."""
    doubts: list[str] = []
    for check, probes in checks:
        if left_out := replace(check, suspects=doubts).review(probes, probes if kept else (), "", []):
            return next(iter(left_out.values()))
    suspect = f"Edge column {name!r} may give the label away: its summaries nearly decide it."
    if doubts and suspect not in (suspects := checks[0][0].suspects):
        suspects.append(suspect)
        notes.append(f"{suspect} If it is not known before the label is, pass --drop {name}.")
    return None


def _has_repeats(ends: EndRows) -> bool:
    """Whether pairs repeat in one direction, and not all equally, as in a file appended twice."""
    source, target = ends
    listed = (source >= 0) & (target >= 0)
    pairs = np.sort((source.astype(np.int64) << 32 | target)[listed])
    counts = np.diff(np.flatnonzero(np.r_[True, pairs[1:] != pairs[:-1], True]))
    extra = int((counts - counts.min()).sum())
    return extra >= max(MIN_REPEATS, MIN_REPEAT_SHARE * len(pairs))
