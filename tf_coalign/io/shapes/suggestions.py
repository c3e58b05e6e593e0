"""Options that a user may want to add: columns that look like links, node types or labels."""

import shlex

import pandas as pd

from tf_coalign.io.columns.infer import IDENTIFIER_NAME
from tf_coalign.io.raw_table import plain
from tf_coalign.io.shapes.link_cells import LinkCells
from tf_coalign.io.tables import Column, Tables

SAMPLE_ROWS = 50_000
MIN_LINK_VALUES = 8  # a column with fewer is as useful as a category
MAX_LINK_WORDS = 4
MAX_CLASSES = 50
SHOWN_LABELS = 6
TYPE_NAMES = ("type", "node_type", "ntype")


def suggestions(tables: Tables) -> list[str]:
    """One sentence for each."""
    layouts = tables.layout.get("nodes", {})
    listed = [t for t, layout in layouts.items() if not layout.get("implied")]
    linked = {(key.split(":")[0], cells["column"]) for key, cells in tables.layout.get("links", {}).items()}
    found, labels = [], {}
    for t in listed:
        for name, column in tables.nodes[t].columns.items():
            if (t, name) in linked or name in layouts[t].get("summaries", ()) or column.cells == "vectors":
                continue
            word = shlex.quote(f"{t}.{name}" if len(listed) > 1 else name)
            if count := _link_values(name, column):
                found.append(f"--link {word}: its rows share {count:,} values, which could be nodes.")
            if plain(name) in TYPE_NAMES and column.kind == "category" and len(listed) == 1:
                found.append(f"--type-column {word}, if its values are types of nodes.")
            if column.kind in ("category", "number"):
                labels[word] = pd.Series(column.values).replace("", None).nunique()
    if not tables.labels.types:
        few = [f"{word} ({count} values)" for word, count in labels.items() if 1 < count <= MAX_CLASSES]
        classes = f" Columns that could be classes: {', '.join(few[-SHOWN_LABELS:])}." if few else ""
        found.append(f"--label COLUMN or --labels FILE, to say what to predict.{classes}")
    return found


def _link_values(name: str, column: Column) -> int:
    """How many values the column has, if they are short names or ids that rows share. Otherwise 0."""
    if column.cells == "numbers" and IDENTIFIER_NAME.search(name):
        values = pd.Series(column.values[:SAMPLE_ROWS]).dropna()
    elif column.cells == "strings":
        cells = column.values[:SAMPLE_ROWS]
        values = LinkCells.infer(name, cells).values(cells)
        if values.str.count(" ").mean() >= MAX_LINK_WORDS - 1:
            return 0
    else:
        return 0
    count = values.nunique()
    return int(count) if MIN_LINK_VALUES <= count <= len(values) / 2 else 0
