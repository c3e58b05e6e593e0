"""What was read, in a few lines."""

from tf_coalign.io.tables import SPLITS, Column, Tables


def describe(tables: Tables) -> str:
    """The summary and the repairs that were made, as lines to print."""
    rows = [*summary_rows(tables), *(("Note", note) for note in tables.notes)]
    return "\n".join(f"{title:<9}{text}" for title, text in rows)


def summary_rows(tables: Tables) -> list[tuple[str, str]]:
    """Node types with their columns, relations, classes and split sizes, each as a title and a text."""
    rows = []
    for name, table in tables.nodes.items():
        columns = ", ".join(f"{key} ({_kind(column)})" for key, column in table.columns.items())
        rows.append(("Nodes", f"{name}: {len(table):,}, with {columns or 'no attributes'}"))
    for relation in tables.relations:
        direction = "directed" if relation.directed else "undirected"
        weighted = ", weighted" if (relation.weight != 1).any() else ""
        rows.append(("Edges", f"{relation.key}: {len(relation.source):,}, {direction}{weighted}"))
    if not tables.relations:
        rows.append(("Edges", "none"))
    labels = tables.labels
    rows.append(("Task", f"{labels.task.name} on {', '.join(labels.types)}"))
    rows.append(("Labels", labels.task.summary(labels.matrix)))
    counts = {split: len(labels.nodes(split)) for split in SPLITS}
    counts["others"] = sum(len(tables.nodes[name]) for name in labels.types) - sum(counts.values())
    rows.append(("Split", ", ".join(f"{count:,} {split}" for split, count in counts.items())))
    return rows


def _kind(column: Column) -> str:
    if column.kind != "vector":
        return column.kind
    origin = f", from {column.parts[0]} to {column.parts[-1]}" if column.parts else ""
    return f"vector of {column.values.shape[1]:,}{origin}"
