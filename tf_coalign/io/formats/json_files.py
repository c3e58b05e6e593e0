"""JSON and JSON Lines."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from tf_coalign.errors import InputError
from tf_coalign.io.formats.decoding import format_suffix, read_utf8
from tf_coalign.io.formats.frames import from_records
from tf_coalign.io.formats.limits import check_brackets
from tf_coalign.io.formats.read_options import PART_NAMES, Request
from tf_coalign.io.raw_table import RawTable, plain

NEXT_VALUE = re.compile(r"\S")
DECODER = json.JSONDecoder()


def read_json(path: Path, request: Request) -> RawTable:
    """One document, or one record a line, whatever the suffix: Spark and BigQuery call both `.json`."""
    data, notes = read_utf8(path, request.encoding)
    text, values, starts = _decode(path, data)
    if len(values) == 1 and (format_suffix(path) == ".json" or isinstance(values[0], list)):
        table = _from_rows(str(path), _rows(str(path), values[0], request))
        return replace(table, place=lambda row: f"record {row + 1}", notes=notes)
    table = _from_rows(str(path), values)
    return replace(table, place=lambda row: f"line {text.count('\n', 0, starts[row]) + 1}", notes=notes)


def is_node_link(path: Path) -> bool:
    """Whether the file holds both nodes and edges, as NetworkX and D3 write them."""
    try:
        data, _ = read_utf8(path, None)
        values = _decode(path, data)[1] if re.search(rb'"(edges|links|relationships)"\s*:\s*\[', data) else []
    except InputError, OSError:  # Reading the nodes reports it.
        return False
    keys = set(values[0]) if len(values) == 1 and isinstance(values[0], dict) else set()
    return all(keys & set(PART_NAMES[role]) for role in ("nodes", "edges"))


def _decode(path: Path, data: bytes) -> tuple[str, list[Any], list[int]]:
    """The text, its values, and where each starts."""
    check_brackets(path, data)
    text, values, starts, end = data.decode(), [], [], 0
    try:
        while found := NEXT_VALUE.search(text, end):
            value, end = DECODER.raw_decode(text, found.start())
            values.append(value)
            starts.append(found.start())
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}.") from error
    except ValueError as error:  # A number of thousands of digits.
        raise InputError(f"{path}: not valid JSON: {error}") from error
    return text, values, starts


def _from_rows(name: str, rows: list[Any]) -> RawTable:
    """Records; or else lists or single values, which make a table without a header."""
    if not rows:
        raise InputError(f"{name}: the file is empty.")
    kinds = [type(row) if isinstance(row, dict | list) else None for row in rows]
    if len(set(kinds)) > 1:
        odd = next(position for position, kind in enumerate(kinds, 1) if kind != kinds[0])
        raise InputError(f"{name}, record {odd}: it is not an object, a list or a value, as the first is.")
    if kinds[0] is dict:
        return from_records(name, rows)
    lists = rows if kinds[0] is list else ([row] for row in rows)
    records = [{f"column{position}": cell for position, cell in enumerate(row, 1)} for row in lists]
    return replace(from_records(name, records), header=False)


def _rows(name: str, document: Any, request: Request) -> list[Any]:
    """The rows of a document, in any of the layouts that pandas and NetworkX write."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if {"columns", "data"} <= set(document):
        return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
    tables = [key for key, value in document.items() if _is_records(value)]
    is_record = request.is_header(document) or "id" in map(plain, document)
    if request.part or (tables and not is_record):
        lists = [key for key, value in document.items() if isinstance(value, list)]
        rows = document[request.choose_part(name, lists, tables)]
        # Cytoscape wraps each record.
        return [row["data"] if isinstance(row, dict) and set(row) == {"data"} else row for row in rows]
    values = list(document.values())
    if is_record or (not any(map(str.isdigit, document)) and _are_columns(values)):
        if not all(isinstance(value, list | dict) for value in values):
            return [document]
        columns = {k: dict(enumerate(v)) if isinstance(v, list) else v for k, v in document.items()}
        index = dict.fromkeys(row for column in columns.values() for row in column)
        with_id = not request.edges and not all(str(row).isdigit() for row in index)
        return [
            ({"id": row} if with_id else {}) | {key: column.get(row) for key, column in columns.items()}
            for row in index
        ]
    if request.edges:  # A node's neighbours, or their attributes, under its id.
        return [row for key, value in document.items() for row in _edges_of(key, value, request)]
    return [
        {"id": key, **(value if isinstance(value, dict) else {"value": value})}
        for key, value in document.items()
    ]


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _are_columns(values: list[Any]) -> bool:
    """Whether there are a few values of one length, which is greater than their number."""
    sizes = {len(value) if isinstance(value, list | dict) else 0 for value in values}
    return len(sizes) == 1 and len(values) < min(sizes)


def _edges_of(node: str, value: Any, request: Request) -> list[dict[str, Any]]:
    if not isinstance(value, dict):
        return [
            {"source": node, "target": other} for other in (value if isinstance(value, list) else [value])
        ]
    if request.is_header(value):
        return [value]  # The key was the row's number.
    return [
        {**(data if isinstance(data, dict) else {"weight": data}), "source": node, "target": other}
        for other, data in value.items()
    ]
