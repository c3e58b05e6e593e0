"""What the scripts share: their options, their child processes and their Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import ENVIRONMENT
from benchmarks.cache import CHECKOUT, HERE, Metrics

# glibc then reuses freed memory between the peer's steps, as TensorFlow's pool does between ours.
KEEP_BUFFERS = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
PEERS = HERE / "peers"
PEER_IMPORTS = "import pandas, sklearn.feature_extraction, sklearn.metrics, torch._dynamo, torch_geometric"

OPTIONS = {
    "graphs": {"nargs": "+", "help": "only these graphs"},
    "seeds": {"type": int, "metavar": "COUNT", "help": "in place of the table's own number; they start at 0"},
    "updates": {"type": int, "help": "the most for each candidate, to try the script out quickly"},
    "peer": {"metavar": "PEER", "help": "a Python with PyTorch Geometric, scikit-learn and pandas"},
    "results": {
        "type": Path,
        "default": CHECKOUT / "runs/benchmarks",
        "help": "where finished runs are kept",
    },
}


def parser(description: str | None, *options: str) -> argparse.ArgumentParser:
    """A parser with `--core` and the named `OPTIONS`."""

    def pin(core: str) -> None:
        os.sched_setaffinity(0, {int(core)})

    arguments = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    arguments.add_argument("--core", type=pin, help="run on this one core, with all child processes (Linux)")
    for name in options:
        arguments.add_argument(f"--{name}", **OPTIONS[name])
    return arguments


def print_table(arguments: argparse.ArgumentParser, *tables: Callable[[argparse.Namespace], None]) -> None:
    """Runs the one of `tables` that the command line names."""
    named = {table.__name__.replace("_", "-"): table for table in tables}
    arguments.add_argument("table", choices=named)
    given = arguments.parse_args()
    named[given.table](given)


class Finished(NamedTuple):
    """A child's standard output, and its CPU seconds and peak memory with those of its own children."""

    output: str
    cpu: float
    gigabytes: float


def run_child(*command: object, cwd: Path = CHECKOUT, env: Mapping[str, str] = {}) -> Finished:
    """Runs a command to its end. Its peak memory is never under that of this process at the start."""
    words = list(map(str, command))
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(words, cwd=cwd, env={**env, **ENVIRONMENT}, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise SystemExit(f"{errors.read()}\nExit status {process.returncode}: {' '.join(words)}")
        unit = 1 if sys.platform == "darwin" else 1024
        return Finished(output.read(), usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e9)


@cache
def _write_bytecode(python: str, *arguments: object) -> None:
    """Runs Python once, untimed, so that no timed command spends seconds on compiling what it imports."""
    run_child("env", "PYTHONDONTWRITEBYTECODE=", python, *arguments, cwd=Path.cwd())


def run_command(*arguments: object, checkout: Path = CHECKOUT) -> Finished:
    """Runs a checkout's `tf-coalign` with an empty cache, so that no earlier run saves it any time."""
    _write_bytecode(sys.executable, "-m", "compileall", "-q", checkout / "tf_coalign")
    with tempfile.TemporaryDirectory() as empty:
        command = "env", f"TF_COALIGN_CACHE={empty}", sys.executable, "-m", "tf_coalign"
        return run_child(*command, *arguments, cwd=checkout)


def run_peer(python: str | None, script: str, *arguments: object) -> tuple[Metrics, float]:
    """The JSON that a script in `peers/` prints, and the CPU seconds of its whole process."""
    if not python:
        raise SystemExit("This table needs --peer.")
    _write_bytecode(python, "-c", PEER_IMPORTS)
    done = run_child(python, "-W", "ignore", PEERS / script, *arguments, cwd=Path.cwd(), env=KEEP_BUFFERS)
    return json.loads(done.output.splitlines()[-1]), done.cpu


def spread(values: Sequence[float], form: str = ".1f") -> str:
    """The mean, and the standard deviation if there are several values."""
    return f"{np.mean(values):{form}}" + (f" ± {np.std(values, ddof=1):.1f}" if len(values) > 1 else "")


def figure(runs: Sequence[Metrics], score: str = "accuracy", split: str = "test") -> str:
    """The `spread` of one score, in percent."""
    return spread([100 * run[split][score] for run in runs])


def members(runs: Sequence[Metrics]) -> str:
    """The candidates in the final models, each with the number of runs that chose it."""
    counts = Counter(name for run in runs for name in run["members"])
    return ", ".join(f"{name} {count}" for name, count in counts.most_common())


def row(*cells: object, header: bool = False) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|---" * len(cells) + "|")
