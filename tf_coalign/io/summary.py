"""What was read, in a few lines."""

from collections import Counter
from typing import Any

from tf_coalign.io.columns.kinds import split_kind
from tf_coalign.io.shapes.suggestions import suggestions
from tf_coalign.io.tables import SPLITS, Column, Tables


def describe(tables: Tables, *, suggest: bool = False) -> str:
    """The summary, the guesses and repairs that were made, and if asked, suggestions, as lines to print."""
    rows = [*summary_rows(tables), *(("Note", note) for note in tables.notes)]
    rows += [("Try", text) for text in suggestions(tables)] if suggest else []
    return "\n".join(f"{title:<9}{text}" for title, text in rows)


def summary_rows(tables: Tables) -> list[tuple[str, str]]:
    """Node types with their columns, relations, classes and split sizes, each as a title and a text."""
    rows = []
    for name, table in tables.nodes.items():
        summaries = set(tables.layout.get("nodes", {}).get(name, {}).get("summaries", ()))
        columns = [
            f"{key} ({_kind(column)})" for key, column in table.columns.items() if key not in summaries
        ]
        columns += [f"{len(summaries):,} summaries of edges"] if summaries else []
        rows.append(("Nodes", f"{name}: {len(table):,}, with {', '.join(columns) or 'no attributes'}"))
    for relation in tables.relations:
        direction = "directed" if relation.directed else "undirected"
        weighted = ", weighted" if (relation.weight != 1).any() else ""
        rows.append(("Edges", f"{relation.key}: {len(relation.source):,}, {direction}{weighted}"))
    if not tables.relations:
        rows.append(("Edges", "none"))
    labels = tables.labels
    if not labels.types:
        return rows
    rows.append(("Task", f"{labels.task.name} on {', '.join(labels.types)}"))
    rows.append(("Labels", labels.task.summary(labels.matrix)))
    counts = {split: len(labels.nodes(split)) for split in SPLITS}
    counts["others"] = sum(len(tables.nodes[name]) for name in labels.types) - sum(counts.values())
    rows.append(("Split", ", ".join(f"{count:,} {split}" for split, count in counts.items())))
    return rows


def findings(tables: Tables) -> dict[str, Any]:
    """The same as JSON data, with suggestions as notes. A column that two types have is "type.column"."""
    uses = Counter(name for table in tables.nodes.values() for name in table.columns)
    labels = tables.labels
    return {
        "nodes": {name: len(table) for name, table in tables.nodes.items()},
        "edges": {relation.key: len(relation.source) for relation in tables.relations},
        "columns": {
            name if uses[name] == 1 else f"{node_type}.{name}": split_kind(column.kind)[0]
            for node_type, table in tables.nodes.items()
            for name, column in table.columns.items()
        },
        "task": labels.task.name if labels.types else None,
        "classes": list(labels.classes),
        "split": {split: len(labels.nodes(split)) for split in SPLITS},
        "notes": [*tables.notes, *suggestions(tables)],
    }


def _kind(column: Column) -> str:
    if column.kind != "vector":
        return column.kind
    origin = f", from {column.parts[0]} to {column.parts[-1]}" if column.parts else ""
    return f"vector of {column.values.shape[1]:,}{origin}"
