"""The whole command `tf-coalign train` on real jobs, beside scikit-learn and another checkout.

    python -m benchmarks.jobs --core 0 --presets fast standard --release FOLDER
    python -m benchmarks.jobs --core 1 --jobs wordnet --seeds 1
    python -m benchmarks.jobs --core 1 --presets --release FOLDER    # only the other checkout

Each run is kept as it ends. So pieces can run at the same time, and the whole command then only prints.
"""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, geometric_mean

from benchmarks import baseline
from benchmarks.cache import CHECKOUT, HERE, Metrics, kept
from benchmarks.job_list import JOBS
from benchmarks.job_run import measure
from benchmarks.script import figure, members, parser, row
from tf_coalign.training.settings import PRESETS, Settings

SEEDS = 3


def runs(
    given: argparse.Namespace, name: str, seeds: int, preset: str = Settings.preset, checkout: Path = CHECKOUT
) -> list[Metrics]:
    """The metrics, CPU seconds and peak gigabytes of seeds 0 and up."""
    job, options = JOBS[name], [f"--preset={preset}"] * (preset != Settings.preset)
    options += [f"--updates={given.updates}"] * bool(given.updates)
    return [
        kept(
            given.results,
            f"{name}_{preset}_{seed}",
            lambda seed=seed: measure(job, checkout, [*options, f"--seed={seed}"]),
            code=[checkout / "tf_coalign", HERE / "job_run.py", *job.files.values()],
            settings=[job.arguments, options, job.score, os.process_cpu_count()],
        )
        for seed in range(seeds)
    ]


def _released(given: argparse.Namespace, name: str) -> list[Metrics]:
    return runs(given, name, given.release_seeds or given.seeds, checkout=given.release.resolve())


def _cpu(found: Sequence[Metrics]) -> float:
    return fmean(run["cpu"] for run in found)


def _cost(found: Sequence[Metrics]) -> str:
    return f"{_cpu(found):,.0f} s, {max(run['gigabytes'] for run in found):.1f} GB"


def table(given: argparse.Namespace, preset: str) -> None:
    titles = ["Job", "Score", "Baseline", f"`{preset}`", "Validation", "CPU time, memory", "Members"]
    row(*titles, *["Release", "Its CPU time, memory", "Time ratio"] * bool(given.release), header=True)
    ratios = []
    for name in given.jobs:
        job, ours = JOBS[name], runs(given, name, given.seeds, preset)
        simple = figure([baseline.result(given.results, name)], job.score) if name in baseline.NAMES else ""
        cells = [figure(ours, job.score), figure(ours, job.score, "val"), _cost(ours), members(ours)]
        if given.release and job.in_release:
            theirs = _released(given, name)
            ratios.append(_cpu(ours) / _cpu(theirs))
            cells += [figure(theirs, job.score), _cost(theirs), f"{ratios[-1]:.2f}"]
        elif given.release:
            cells += ["", "", ""]
        row(name, job.score, simple, *cells)
    if ratios:
        print(f"\nThe geometric mean of the {len(ratios)} time ratios is {geometric_mean(ratios):.3f}.")
    print()


def main() -> None:
    arguments = parser(__doc__, "seeds", "updates", "results")
    arguments.set_defaults(seeds=SEEDS)
    arguments.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    arguments.add_argument(
        "--presets", nargs="*", choices=PRESETS, default=[Settings.preset], help="a table for each"
    )
    arguments.add_argument(
        "--release", type=Path, metavar="FOLDER", help="another checkout, run with its defaults"
    )
    arguments.add_argument("--release-seeds", type=int, metavar="COUNT", help="by default as many as --seeds")
    given = arguments.parse_args()
    if given.release and not (given.release / "tf_coalign").is_dir():
        arguments.error(f"{given.release} has no folder tf_coalign.")
    for preset in given.presets:
        table(given, preset)
    if given.release and not given.presets:  # only the other checkout
        row("Job", "Release", "CPU time, memory", header=True)
        for name in (name for name in given.jobs if JOBS[name].in_release):
            theirs = _released(given, name)
            row(name, figure(theirs, JOBS[name].score), _cost(theirs))


if __name__ == "__main__":
    main()
