"""Saves encoders as JSON and plain arrays. Loading runs no code that the files hold or name."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tf_coalign.encoders.base import ColumnEncoder
from tf_coalign.encoders.node_encoder import NodeEncoder
from tf_coalign.errors import InputError
from tf_coalign.files import Arrays, atomic, read_arrays, write_arrays
from tf_coalign.io.columns.kinds import column_kind

FORMAT = 2
INDEX, ARRAYS = "encoders.json", "encoders.npz"

_FORMAT_1_KINDS = {"dense": "vector", "counts": "vector"}


def save_encoders(encoders: Mapping[str, NodeEncoder], folder: str | Path) -> None:
    """Writes `encoders.json` and `encoders.npz` into `folder`, which is made if need be."""
    arrays: Arrays = {}
    types: dict[str, list[dict[str, Any]]] = {node_type: [] for node_type in encoders}
    for position, (node_type, encoder) in enumerate(encoders.items()):
        for number, column in enumerate(encoder.encoders):
            state = column.state
            keys = {name: f"{position}.{number}.{name}" for name in state.arrays}
            arrays |= {keys[name]: array for name, array in state.arrays.items()}
            entry = {"kind": column.kind, "column": state.column, "names": state.names, "arrays": keys}
            types[node_type].append(entry)
    index = {"format": FORMAT, "types": types}
    write_arrays(Path(folder, ARRAYS), arrays | {"digest": _digest(index)})
    with atomic(Path(folder, INDEX)) as draft:
        draft.write_text(json.dumps(index), encoding="ascii")


def load_encoders(folder: str | Path) -> dict[str, NodeEncoder]:
    """Reads what `save_encoders` wrote. The archive has checksums for its arrays and for the JSON file."""
    try:
        index = json.loads(Path(folder, INDEX).read_bytes())
        if index["format"] not in range(1, FORMAT + 1):
            raise ValueError(f"they have format {index['format']}, and this version reads up to {FORMAT}")
        arrays = read_arrays(Path(folder, ARRAYS))
        if not np.array_equal(arrays["digest"], _digest(index)):
            raise ValueError(f"{INDEX} does not belong with {ARRAYS}")
        return {
            node_type: NodeEncoder([_load_column(entry, arrays) for entry in entries])
            for node_type, entries in index["types"].items()
        }
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot load the encoders in {folder}: {error}") from error


def _load_column(entry: dict[str, Any], arrays: Arrays) -> ColumnEncoder:
    own = {name: arrays[key] for name, key in entry["arrays"].items()}
    kind = _FORMAT_1_KINDS.get(entry["kind"], entry["kind"])
    encoder = column_kind(kind).encoder_class().restore(entry["column"], entry["names"], own)
    encoder.kind = kind
    return encoder


def _digest(index: dict[str, Any]) -> NDArray[np.uint8]:
    return np.frombuffer(hashlib.sha256(json.dumps(index).encode()).digest(), np.uint8)
