"""How good the predictions are: by class, by confusion and by calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.stats import binned_statistic

from tf_coalign.audit.context import Array, at_most
from tf_coalign.report.charts import Axis, Chart
from tf_coalign.training.run import Run

MOST_CLASSES = 120
MOST_CELLS = 5000
MOST_VALUES = 2**22  # nodes times classes
MIX_UPS = 5
BINS = 10


@dataclass(frozen=True)
class Confusion:
    """`cells` are `(true class, predicted class, nodes, share of the true class)`, the fullest first."""

    names: list[str]
    cells: list[tuple[int, int, int, float]]
    nodes: int

    @property
    def mix_ups(self) -> list[tuple[int, int, int, float]]:
        return [cell for cell in self.cells if cell[0] != cell[1]][:MIX_UPS]


def class_rows(run: Run, split: str) -> list[dict[str, Any]]:
    """The scores of the classes that occur in the split, the weakest first."""
    rows = [{"name": name, **scores} for name, scores in run.metrics[split]["classes"].items()]
    return sorted((row for row in rows if row["support"]), key=lambda row: row["f1"])[:MOST_CLASSES]


def _scored(run: Run, split: str) -> tuple[Array, Array]:
    """A split's nodes, and their labels among the model's classes."""
    nodes = at_most(MOST_VALUES // len(run.graph.spec.classes), run.graph.nodes(split))
    return nodes, run.graph.tables.labels.dense(nodes)


def confusion(run: Run, split: str) -> Confusion:
    """Off the diagonal, a node counts for each pair of a missed label and a wrongly given one."""
    nodes, truth = _scored(run, split)
    kept = np.sort(np.argsort(-truth.sum(axis=0), kind="stable")[:MOST_CLASSES])
    truth, decided = truth[:, kept], run.answers(nodes)["chosen"][:, kept]
    missed, invented = (sp.csr_array(part, dtype=int) for part in (truth & ~decided, decided & ~truth))
    counts = (missed.T @ invented).toarray() + np.diag((truth & decided).sum(axis=0))
    support = truth.sum(axis=0)
    cells = [(i, j, counts[i, j], counts[i, j] / support[i]) for i, j in np.argwhere(counts)]
    cells.sort(key=lambda cell: -cell[2])
    return Confusion([run.graph.spec.classes[k] for k in kept], cells[:MOST_CELLS], len(nodes))


def calibration(run: Run, split: str) -> Chart:
    """A bar for each range of confidence, as high as the share of those predictions that were right."""
    nodes, correct = _scored(run, split)
    confidence = run.answers(nodes)["probabilities"]
    if run.graph.spec.task.exclusive:
        confidence, correct = (
            confidence.max(axis=1),
            correct[np.arange(len(nodes)), confidence.argmax(axis=1)],
        )
    right, edges, _ = binned_statistic(
        confidence.ravel().clip(0, 1), correct.ravel(), bins=BINS, range=(0, 1)
    )
    return Chart(
        Axis.over("Probability given", 0, 1, percent=True),
        Axis.over("Share that was right", 0, 1, percent=True),
        lines={"perfect calibration": [(0, 0), (1, 1)]},
        bars=[(edges[k], edges[k + 1], right[k]) for k in np.flatnonzero(~np.isnan(right))],
        colours={"perfect calibration": "#8a93a0"},
    )
