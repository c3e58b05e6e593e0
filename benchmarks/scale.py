"""The commands with their defaults, from CSV to a prediction, on synthetic graphs of several shapes.

    python -m benchmarks.scale --core 0 tenth million hub classes dense

Times are CPU seconds of each whole command, with its peak memory.
"""

import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.cache import HERE, PACKAGE, Metrics, kept
from benchmarks.script import figure, members, parser, row, run_child, run_command
from benchmarks.synthetic import generate

SHAPES = {
    "small": {"nodes": 10_000},
    "tenth": {"nodes": 100_000},
    "million": {"nodes": 1_000_000},
    "hub": {"nodes": 120_000, "edges": 400_000, "hub": 100_000},
    "classes": {"nodes": 30_000, "classes": 1000, "edges": 150_000},
    "dense": {"nodes": 30_000, "dense": True},
}
NEW_NODES = 1000


def write_tables(shape: str, folder: Path) -> None:
    nodes, edges = generate(**SHAPES[shape])
    nodes.to_csv(folder / "nodes.csv", index=False, float_format="%.4f")
    edges.to_csv(folder / "edges.csv", index=False)
    # Copies of the last nodes under new ids, with the edges that they have to earlier ones
    first = len(nodes) - NEW_NODES
    new, links = nodes[first:].drop(columns="label"), edges[(edges.target >= first) & (edges.source < first)]
    new.assign(id=new.id + NEW_NODES).to_csv(folder / "new.csv", index=False)
    links.assign(target=links.target + NEW_NODES).to_csv(folder / "new_edges.csv", index=False)


def measure(shape: str, updates: int | None) -> Metrics:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # In a process of its own, because a child's peak memory starts at its parent's.
        run_child(sys.executable, "-m", "benchmarks.scale", shape, "--write", folder)
        run, export = folder / "run", folder / "export"
        tables = "--nodes", folder / "nodes.csv", "--edges", folder / "edges.csv", "--label", "label"
        new = (
            "--nodes",
            folder / "new.csv",
            "--edges",
            folder / "new_edges.csv",
            "--out",
            folder / "answers.csv",
        )
        steps = [
            run_command(
                "train", *tables, "--out", run, "--export", export, *["--updates", updates] * bool(updates)
            ),
            run_command("predict", export, *new),
            run_command("audit", run),
        ]
        costs = [f"{step.cpu:.0f} s, {step.gigabytes:.1f} GB" for step in steps]
        return {**json.loads((run / "metrics.json").read_text()), "costs": costs}


def main() -> None:
    options = parser(__doc__, "updates", "results")
    options.add_argument("shapes", nargs="+", choices=SHAPES)
    options.add_argument("--write", type=Path, help="only write the first shape's tables, into this folder")
    given = options.parse_args()
    if given.write:
        write_tables(given.shapes[0], given.write)
        return
    row("Shape", "Test accuracy", "Members", "`train --export`", "`predict`", "`audit`", header=True)
    code, settings = [PACKAGE, Path(__file__), HERE / "synthetic.py"], [given.updates, os.process_cpu_count()]
    for shape in given.shapes:
        found = kept(
            given.results, shape, partial(measure, shape, given.updates), code=code, settings=settings
        )
        row(shape, figure([found]), members([found]), *found["costs"])


if __name__ == "__main__":
    main()
