"""Ten minutes of scikit-learn: the better, on validation, of boosted trees and a linear model.

    python -m benchmarks.baseline --core 0 [--jobs tolokers counties]

Both read a node's own columns, their means over one and two hops, their maxima and minima among the
neighbours, the degree, and the neighbours' training labels. Text is TF-IDF with its means over one and two
hops, and a job with text gets only the linear model.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.svm import LinearSVC

from benchmarks.cache import Metrics, kept
from benchmarks.job_list import JOBS
from benchmarks.peers.job_tables import JobTables, read_job, row_means
from benchmarks.script import PEERS, figure, parser, row

NAMES = ("tolokers", "minesweeper", "photo", "wordnet", "counties", "titles")
PENALTIES = (1.0, 10.0)  # of the linear model's squared weights


def extremes(adjacency: sp.csr_array, values: np.ndarray) -> np.ndarray:
    """Each column's maximum, and then its minimum, among a node's neighbours. Zero without neighbours."""
    found, linked = np.zeros((2, *values.shape), values.dtype), np.diff(adjacency.indptr) > 0
    for out, reduce in zip(found, (np.maximum, np.minimum), strict=True):
        out[linked] = reduce.reduceat(values[adjacency.indices], adjacency.indptr[:-1][linked])
    return np.hstack(found)


def label_means(mean: sp.csr_array, labels: np.ndarray, train: np.ndarray) -> np.ndarray:
    """The mean of the training nodes' `labels` at hops 1 and 2, without a node's own."""
    known = np.zeros((mean.shape[0], labels.shape[1] + 1))
    known[train] = np.c_[labels, np.ones(len(train))]
    first = mean @ known
    second = mean @ first - (mean * mean.T).sum(axis=1)[:, None] * known
    return np.hstack([hop[:, :-1] / hop[:, -1:].clip(1e-6) * (hop[:, -1:] > 1e-6) for hop in (first, second)])


def features(job: JobTables, *, regression: bool) -> Any:
    mean, own, train = row_means(job.adjacency), job.numbers, job.parts["train"]
    given = job.target[train, None]
    labels = (given - given.mean()) / given.std() if regression else given == np.unique(given)
    degree = np.log1p(job.adjacency.sum(axis=1))[:, None]
    near = mean @ own
    dense = [own, near, mean @ near, extremes(job.adjacency, own), degree / degree.max(initial=1)]
    dense = np.hstack([*dense, label_means(mean, labels, train)], dtype=np.float32)
    if job.text is None:
        return dense
    tfidf = TfidfVectorizer(sublinear_tf=True, min_df=2, dtype=np.float32)
    words = sp.csr_array(tfidf.fit_transform(job.text))
    mean = row_means(job.adjacency + sp.eye_array(len(own)))  # so that a lone node's means are its own words
    near = mean @ words
    return sp.hstack([words, near, mean @ near, sp.csr_array(dense)], format="csr")


def models(*, regression: bool, trees: bool) -> Iterator[tuple[str, Any]]:
    if trees:
        kind = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
        yield (
            "boosted trees",
            kind(learning_rate=0.05, max_iter=300, max_leaf_nodes=15, max_features=0.3, random_state=0),
        )
    for penalty in PENALTIES:
        yield "linear", Ridge(penalty) if regression else LinearSVC(C=1 / penalty, tol=0.01, random_state=0)


def fit(job: JobTables, score: str) -> Metrics:
    """The validation and test scores of the model that is best on validation."""
    x, scorer, found = features(job, regression=score == "r2"), get_scorer(score), []
    parts = {name: (x[rows], job.target[rows]) for name, rows in job.parts.items()}
    for name, model in models(regression=score == "r2", trees=job.text is None):
        model.fit(*parts["train"])
        found.append({"model": name, **{s: {score: scorer(model, *parts[s])} for s in ("val", "test")}})
    return max(found, key=lambda metrics: metrics["val"][score])


def result(results: Path, name: str) -> Metrics:
    job = JOBS[name]

    def measure() -> Metrics:
        start = time.process_time()
        return {**fit(read_job(job.folder, job.label), job.score), "cpu": time.process_time() - start}

    code = [Path(__file__), PEERS / "job_tables.py", *job.files.values()]
    return kept(results, f"{name}_baseline", measure, code=code, settings=[job.label, job.score])


if __name__ == "__main__":
    arguments = parser(__doc__, "results")
    arguments.add_argument("--jobs", nargs="+", choices=NAMES, default=NAMES)
    given = arguments.parse_args()
    row("Job", "Score", "Test", "Validation", "Model", "CPU time without imports", header=True)
    for name in given.jobs:
        found, score = result(given.results, name), JOBS[name].score
        scores = (figure([found], score, split) for split in ("test", "val"))
        row(name, score, *scores, found["model"], f"{found['cpu']:.1f} s")
