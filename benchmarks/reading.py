"""Times `read_tables` against `pandas.read_csv` plus id mapping, on the same synthetic CSV files.

python benchmarks/reading.py --nodes 1000000 --edges 10000000
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from tf_coalign.io.output import write_csv
from tf_coalign.io.read import read_tables


def write_graph(folder: Path, nodes: int, edges: int, prefix: str) -> None:
    """Shuffled ids, a short title, two numbers and ten classes; uniformly random edges."""
    random = np.random.default_rng(0)

    def spell(prefix: str, numbers: np.ndarray) -> pd.Series:
        return prefix + pd.Series(numbers, dtype="int64[pyarrow]").astype("string[pyarrow]")

    words = [spell(start, random.integers(0, 5000, nodes)) for start in ("w", " w", " w", " w")]
    table = {
        "id": spell(prefix, random.permutation(nodes)),
        "title": words[0] + words[1] + words[2] + words[3],
        "year": random.integers(1990, 2026, nodes),
        "score": random.random(nodes).round(4),
        "topic": spell("topic", random.integers(0, 10, nodes)),
    }
    write_csv(pd.DataFrame(table), folder / "nodes.csv")
    ends = {end: spell(prefix, random.integers(0, nodes, edges)) for end in ("source", "target")}
    write_csv(pd.DataFrame(ends), folder / "edges.csv")


def with_pandas(folder: Path) -> object:
    ids = pd.Index(pd.read_csv(folder / "nodes.csv")["id"])
    edges = pd.read_csv(folder / "edges.csv")
    return ids.get_indexer(edges["source"]), ids.get_indexer(edges["target"])


def with_reader(folder: Path) -> object:
    return read_tables(folder / "nodes.csv", folder / "edges.csv", label="topic")


def seconds(read: Callable[[Path], object], folder: Path) -> float:
    start = time.perf_counter()
    read(folder)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=2, help="the best time counts")
    options = parser.parse_args()
    print("| Ids | pandas | `read_tables` | Ratio |\n|---|---|---|---|")
    for name, prefix in {"Integers": "", "Strings": "n"}.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_graph(folder, options.nodes, options.edges, prefix)
            runs = [
                [seconds(read, folder) for read in (with_pandas, with_reader)] for _ in range(options.repeats)
            ]
        theirs, ours = np.min(runs, axis=0)
        print(f"| {name} | {theirs:.1f} s | {ours:.1f} s | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
