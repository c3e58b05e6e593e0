"""Times `read_tables` against `pandas.read_csv` on the same synthetic CSV files.

python benchmarks/reading.py [--rows 1000000] [--repeats 3] [CASE ...]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_coalign.io.formats.sources import open_table
from tf_coalign.io.output import write_csv
from tf_coalign.io.read import read_tables

WIDE_COLUMNS = 2000
LINK = "author"
type Files = dict[str, pd.DataFrame]


def spell(prefix: str, numbers: np.ndarray) -> pd.Series:
    return prefix + pd.Series(numbers, dtype="int64[pyarrow]").astype("string[pyarrow]")


def tall(rows: int, prefix: str = "n", edges: int = 0) -> Files:
    """Shuffled ids, a short title, two numbers, a date and ten classes; uniformly random edges."""
    random = np.random.default_rng(0)
    words = [spell(start, random.integers(0, 5000, rows)) for start in ("w", " w", " w", " w")]
    nodes = {
        "id": spell(prefix, random.permutation(rows)),
        "title": words[0] + words[1] + words[2] + words[3],
        "count": random.integers(0, 5000, rows),
        "score": random.random(rows).round(4),
        "day": (np.datetime64("2000-01-01") + random.integers(0, 9000, rows)).astype(str),
        "topic": spell("topic", random.integers(0, 10, rows)),
    }
    ends = {end: spell(prefix, random.integers(0, rows, edges * rows)) for end in ("source", "target")}
    return {"nodes": pd.DataFrame(nodes)} | ({"edges": pd.DataFrame(ends)} if edges else {})


def texts(rows: int) -> Files:
    """The same table with a text of 20 to 60 words, some of them far commoner than others."""
    random = np.random.default_rng(0)
    starts = np.append(0, random.integers(20, 61, rows).cumsum())
    words = pa.array([f"w{k}" for k in range(30_000)])
    chosen = (
        (len(words) ** random.random(starts[-1], np.float32) - 1).astype(np.int32).clip(max=len(words) - 1)
    )
    text = pc.binary_join(pa.ListArray.from_arrays(starts, words.take(chosen)), " ")
    return {"nodes": tall(rows)["nodes"].assign(text=pd.Series(text, dtype="str"))}


def linked(rows: int) -> Files:
    """The same table with a column to link, each of whose values has about ten rows."""
    values = spell("a", np.random.default_rng(1).integers(0, rows // 10, rows))
    return {"nodes": tall(rows)["nodes"].assign(**{LINK: values})}


def wide(rows: int, flags: bool) -> Files:
    """A hundredth of the rows, with measurements or with flags that are mostly zero."""
    random = np.random.default_rng(0)
    values = random.random((rows // 100, WIDE_COLUMNS))
    frame = pd.DataFrame((values < 0.02).astype(np.int8) if flags else values.round(4)).add_prefix("f")
    return {"nodes": pd.concat([tall(len(frame))["nodes"][["id", "topic"]], frame], axis=1)}


CASES: dict[str, Callable[[int], Files]] = {
    "nodes": tall,
    "texts": texts,
    "link": linked,
    "integer-edges": partial(tall, prefix="", edges=1),
    "string-edges": partial(tall, edges=1),
    "wide-numbers": partial(wide, flags=False),
    "wide-flags": partial(wide, flags=True),
}


def with_pandas(paths: list[Path]) -> object:
    return [pd.read_csv(path) for path in paths]


def parse_only(paths: list[Path]) -> object:
    return [open_table(path, path.name) for path in paths]


def with_reader(paths: list[Path]) -> object:
    with paths[0].open() as file:
        link = LINK if LINK in file.readline() else None
    return read_tables(*paths, label="topic", link=link)


def seconds(read: Callable[[list[Path]], object], paths: list[Path]) -> tuple[float, float]:
    """CPU seconds of all threads, and wall time."""
    cpu, wall = time.process_time(), time.perf_counter()
    read(paths)
    return time.process_time() - cpu, time.perf_counter() - wall


def measure(files: Files, repeats: int) -> np.ndarray:
    """The best times of runs that take turns: `[reader, CPU or wall]`."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{name}.csv") for name in files]
        for frame, path in zip(files.values(), paths, strict=True):
            write_csv(frame, path)
        return np.min(
            [
                [seconds(read, paths) for read in (with_pandas, parse_only, with_reader)]
                for _ in range(repeats)
            ],
            0,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=list(CASES))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the best time counts")
    options = parser.parse_args()
    print("Each cell is CPU / wall. Growth is the time over that for a tenth of the rows.\n")
    print("| Case | pandas, s | Parsing, s | All reading, s | Ratio | Growth |\n" + "|---" * 6 + "|")
    for name in options.cases or CASES:
        *_, tenth = measure(CASES[name](options.rows // 10), options.repeats)
        theirs, parsed, ours = measure(CASES[name](options.rows), options.repeats)
        figures = (theirs, parsed, ours, ours / theirs, ours / tenth)
        cells = (f"{cpu:.2f} / {wall:.2f}" for cpu, wall in figures)
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
