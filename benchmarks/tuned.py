"""The CPU time that a tuned GraphSAGE takes to reach our test score, against that of our whole command.

    python -m benchmarks.tuned --core 0 --peer PEER --budget 600 --presets fast standard
    python -m benchmarks.tuned --core 0 --peer PEER --budget 600 --jobs photo --target 96.3

Our runs are those of `benchmarks.jobs`, and `--target` takes a score in their place. The peer trains for its
published epochs or until the budget is spent. Its whole curve is kept, so one run serves any target.
"""

import argparse
import json
import os
from statistics import fmean

from benchmarks import jobs
from benchmarks.cache import Metrics, kept
from benchmarks.job_list import JOBS
from benchmarks.script import PEERS, parser, row, run_peer
from tf_coalign.training.settings import PRESETS, Settings

# From medium_graph/run_gnn.sh of github.com/LUOyk1999/tunedGNN (Luo, Shi and Wu 2024), for GraphSAGE
MINESWEEPER = {"hidden": 64, "layers": 15, "norm": "BatchNorm1d", "dropout": 0.2}
PHOTO = {"hidden": 64, "layers": 6, "norm": "LayerNorm", "dropout": 0.2}
SETTINGS = {
    # They publish none for tolokers. It gets minesweeper's, which is from the same suite, with fewer layers.
    "tolokers": {**MINESWEEPER, "layers": 4, "rate": 0.01, "decay": 0, "epochs": 2000},
    "minesweeper": {**MINESWEEPER, "rate": 0.01, "decay": 0, "epochs": 2000},
    "photo": {**PHOTO, "rate": 0.001, "decay": 5e-5, "epochs": 1000},
}


def peer_run(given: argparse.Namespace, name: str) -> Metrics:
    job = JOBS[name]
    arguments = job.label, job.score, given.peer_seed, given.budget, json.dumps(SETTINGS[name])
    return kept(
        given.results,
        f"{name}_tuned_{given.peer_seed}",
        lambda: run_peer(given.peer, "tuned_gnn.py", job.folder, *arguments)[0],
        code=[PEERS / "tuned_gnn.py", PEERS / "job_tables.py", *job.files.values()],
        settings=[arguments, os.process_cpu_count()],
        python=given.peer,
    )


def time_to(run: Metrics, target: float) -> tuple[str, float]:
    """When the test score at the best validation epoch first reached `target`: or "over " the whole time."""
    reached = [point["cpu"] for point in run["curve"] if point["test"] >= target]
    return ("", reached[0]) if reached else ("over ", run["cpu"])


def main() -> None:
    arguments = parser(__doc__, "peer", "seeds", "updates", "results")
    arguments.set_defaults(seeds=jobs.SEEDS)
    arguments.add_argument("--jobs", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    arguments.add_argument("--presets", nargs="+", choices=PRESETS, default=[Settings.preset])
    arguments.add_argument("--budget", type=float, default=600.0, help="the peer's CPU seconds for each job")
    arguments.add_argument("--peer-seed", type=int, default=0)
    arguments.add_argument("--target", type=float, help="a test score in percent; none of our runs is made")
    given = arguments.parse_args()
    if not given.peer:
        arguments.error("This table needs --peer.")
    row(
        "Job",
        "Preset",
        "Test score",
        "Our time",
        "The peer's time to it",
        "Ratio",
        "The peer's end",
        header=True,
    )
    for name in given.jobs:
        peer = peer_run(given, name)
        end = f"{100 * peer['curve'][-1]['test']:.1f} after {peer['epochs']:,} epochs, {peer['cpu']:,.0f} s"
        if given.target is not None:
            over, theirs = time_to(peer, given.target / 100)
            row(name, "", given.target, "", f"{over}{theirs:,.0f} s", "", end)
            continue
        for preset in given.presets:
            runs = jobs.runs(given, name, given.seeds, preset)
            score, ours = (
                fmean(run["test"][JOBS[name].score] for run in runs),
                fmean(run["cpu"] for run in runs),
            )
            over, theirs = time_to(peer, score)
            times = f"{ours:,.0f} s", f"{over}{theirs:,.0f} s", f"{over}{theirs / ours:.1f}"
            row(name, preset, f"{100 * score:.1f}", *times, end)


if __name__ == "__main__":
    main()
