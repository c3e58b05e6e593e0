"""Tables on disk, as JSON, Parquet and NumPy files. Loading runs no code, and files are named by number."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import scipy.sparse as sp

from tf_coalign.arrays import is_large
from tf_coalign.errors import InputError
from tf_coalign.io.raw_table import as_cells
from tf_coalign.io.tables import Column, Labels, NodeTable, Relation, Tables
from tf_coalign.tasks import TASKS

FORMAT = 2
MANIFEST = "tables.json"
TASK_CODES = {"classification": False, "multilabel": True}  # as in format 1, whose fingerprints cover them


def save_tables(tables: Tables, folder: str | Path) -> None:
    """Writes into `folder`, the manifest last, so that an interrupted write does not load."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MANIFEST).unlink(missing_ok=True)
    forms: list[str] = []

    def store(values: Any) -> int:
        form = _form(values)
        path = folder / f"{len(forms)}.{form}"
        if form == "parquet":
            pq.write_table(pa.table({"text": _strings(values)}), path)
        elif form == "npz":
            sp.save_npz(path, values, compressed=False)
        else:
            np.save(path, values, allow_pickle=False)
        forms.append(form)
        return len(forms) - 1

    manifest = {
        "format": FORMAT,
        **_outline(tables, store),
        "forms": forms,
        "notes": tables.notes,
        "layout": tables.layout,
        "fingerprint": fingerprint(tables),
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def load_tables(folder: str | Path) -> Tables:
    """Reads what `save_tables` wrote, and checks it against the saved fingerprint."""
    try:
        manifest = json.loads(Path(folder, MANIFEST).read_text(encoding="utf-8"))
        if manifest["format"] > FORMAT:
            raise InputError(
                f"{folder}: the tables have format {manifest['format']}, and this release reads {FORMAT}."
                " Upgrade tf-coalign."
            )
        tables = _assemble(manifest, lambda number: _load(Path(folder), number, manifest["forms"][number]))
        if fingerprint(tables) != manifest["fingerprint"]:
            raise ValueError("their content has changed since they were saved")
    except InputError:
        raise
    except Exception as error:  # Each of three file formats has its own ways to fail.
        raise InputError(f"{folder}: the saved tables are missing or damaged: {error}") from error
    return tables


def fingerprint(tables: Tables) -> str:
    """A hash of the nodes, edges, labels and split. Notes and layout do not count."""
    return hashlib.sha256(json.dumps(_outline(tables, _digest)).encode()).hexdigest()


def _outline(tables: Tables, put: Callable[[Any], Any]) -> dict[str, Any]:
    """The tables as JSON data, with `put(array)` in place of each array."""
    labels = tables.labels
    return {
        "nodes": [
            [
                name,
                put(table.ids),
                [[key, c.kind, put(c.values), c.parts] for key, c in table.columns.items()],
            ]
            for name, table in tables.nodes.items()
        ],
        "relations": [
            [
                r.source_type,
                r.name,
                r.target_type,
                put(r.source),
                put(r.target),
                put(r.weight),
                bool(r.directed),
            ]
            for r in tables.relations
        ],
        "labels": [
            labels.types,
            labels.classes,
            TASK_CODES.get(labels.task.name, labels.task.name),
            put(labels.matrix),
            put(labels.split),
            labels.unseen,
        ],
    }


def _assemble(manifest: dict[str, Any], get: Callable[[int], Any]) -> Tables:
    nodes = {
        name: NodeTable(
            pd.Index(get(ids)),
            {key: Column(kind, get(values), tuple(parts)) for key, kind, values, parts in columns},
        )
        for name, ids, columns in manifest["nodes"]
    }
    relations = tuple(
        Relation(source_type, name, target_type, get(source), get(target), get(weight), directed)
        for source_type, name, target_type, source, target, weight, directed in manifest["relations"]
    )
    types, classes, code, matrix, split, unseen = manifest["labels"]
    task = next(task for name, task in TASKS.items() if TASK_CODES.get(name, name) == code)
    labels = Labels(tuple(types), task(tuple(classes)), get(matrix), get(split), tuple(unseen))
    return Tables(nodes, relations, labels, tuple(manifest["notes"]), manifest["layout"])


def _form(values: Any) -> str:
    return "parquet" if isinstance(values, pd.Index | pd.Series) else "npz" if sp.issparse(values) else "npy"


def _strings(values: pd.Index | pd.Series) -> pa.Array:
    return as_cells(values).cast(pa.large_string()).combine_chunks()


def _load(folder: Path, number: int, form: str) -> Any:
    stem = folder / str(int(number))
    if form == "parquet":
        return pq.read_table(stem.with_suffix(".parquet"))["text"].to_pandas().astype(str).rename(None)
    if form == "npz":
        matrix = sp.csr_array(sp.load_npz(stem.with_suffix(".npz")))
        matrix.check_format()
        return matrix
    mapped = np.load(stem.with_suffix(".npy"), mmap_mode="r", allow_pickle=False)
    return mapped if is_large(mapped) else np.array(mapped)


def _digest(values: Any) -> str:
    form = _form(values)
    if form == "parquet":
        text = _strings(values)
        whole = pa.LargeListArray.from_arrays([0, len(text)], text)
        joined = pc.binary_join(whole, pa.scalar("", text.type))[0].as_buffer()
        parts = [pc.binary_length(text).to_numpy(), np.frombuffer(joined, np.uint8)]
    elif form == "npz":
        matrix = values if values.has_sorted_indices else values.sorted_indices()
        parts = [matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data]
    else:
        parts = [values]
    digest = hashlib.sha256(f"{form}{tuple(map(int, values.shape))}".encode())
    for part in parts:
        digest.update(part.dtype.str.encode())
        digest.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
