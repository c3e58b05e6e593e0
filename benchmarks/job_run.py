"""One run of the whole command on a job."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.cache import Metrics
from benchmarks.job_list import Job
from benchmarks.script import run_command


def roc_auc(job: Job, predictions: Path, split: str) -> float:
    """The ROC AUC of two classes, from a file that has only each node's label and its probability."""
    nodes = pd.read_csv(job.files["nodes"], dtype=str).query("part == @split").set_index("id")
    given = pd.read_csv(predictions, dtype={"id": str, "label": str}).set_index("id").loc[nodes.index]
    positive = nodes[job.label].max()
    chance = given["probability"].where(given["label"] == positive, 1 - given["probability"])
    return float(roc_auc_score(nodes[job.label] == positive, chance))


def measure(job: Job, checkout: Path, options: Sequence[str]) -> Metrics:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "run")
        done = run_command("train", *job.arguments, *options, "--out", out, checkout=checkout)
        metrics = json.loads((out / "metrics.json").read_text())
        for split in ("val", "test"):
            if job.score == "roc_auc" and job.score not in metrics[split]:
                metrics[split][job.score] = roc_auc(job, out / "predictions.csv", split)
    return {**metrics, "cpu": done.cpu, "gigabytes": done.gigabytes}
