"""The report's cards on classes: scores by class, confusion, precision and recall, and calibration."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from tf_coalign.tasks.base import Array
from tf_coalign.tasks.classes.scores import ranking_counts
from tf_coalign.tasks.panels import Matrix, Panel, Plot, Scale, Table

MOST_CLASSES = 120
MOST_CELLS = 5000
MISTAKES = 5
BINS = 10


def class_panels(
    names: Sequence[str], truth: Array, chosen: Array, scores: Mapping[str, Any], note: str = ""
) -> list[Panel]:
    """Each class's scores, and the confusion matrix with this further `note`.

    Args:
        truth, chosen: Boolean `[nodes, classes]`.
        scores: The result of `Task.scores`.
    """
    occurring = [(name, own) for name, own in scores["classes"].items() if own["support"]]
    shown = sorted(occurring, key=lambda row: row[1]["f1"])[:MOST_CLASSES]
    rows = [
        [name, f"{own['support']:,}", *(f"{own[key]:.2f}" for key in ("precision", "recall", "f1"))]
        for name, own in shown
    ]
    tables = [Table(["Class", "Nodes", "Precision", "Recall", "F1"], rows, [own["f1"] for _, own in shown])]
    matrix = confusion(names, truth, chosen)
    mistakes = [[matrix.names[i], matrix.names[j], f"{count:,}"] for i, j, count, _ in matrix.cells if i != j]
    tables += [Table(["Commonest mistakes", "Taken for", "Nodes"], mistakes[:MISTAKES])] if mistakes else []
    cut = f": {len(shown)} of {len(occurring):,}. All are in metrics.json" * (len(shown) < len(occurring))
    return [
        Panel("classes", "Classes", f"The weakest first{cut}.", tables),
        Panel("confusion", "Confusion", f"Rows are true classes, columns predicted ones. {note}", [matrix]),
    ]


def confusion(names: Sequence[str], truth: Array, chosen: Array) -> Matrix:
    """Off the diagonal, a node counts for each pair of a missed label and a wrongly given one."""
    kept = np.sort(np.argsort(-truth.sum(axis=0), kind="stable")[:MOST_CLASSES])
    truth, chosen = truth[:, kept], chosen[:, kept]
    missed, invented = (sp.csr_array(part, dtype=int) for part in (truth & ~chosen, chosen & ~truth))
    counts, support = (missed.T @ invented).toarray() + np.diag((truth & chosen).sum(axis=0)), truth.sum(0)
    cells = [(i, j, counts[i, j], counts[i, j] / support[i]) for i, j in np.argwhere(counts)]
    return Matrix([names[k] for k in kept], sorted(cells, key=lambda cell: -cell[2])[:MOST_CELLS])


def calibration_panel(probabilities: Array, correct: Array) -> Panel:
    """A bar for each range of probability, as high as the share of those answers that were right."""
    bins = np.minimum((probabilities.ravel() * BINS).astype(int), BINS - 1)
    sizes, right = np.bincount(bins), np.bincount(bins, correct.ravel())
    plot = Plot(
        Scale("Probability given", percent=True),
        Scale("Share that was right", percent=True),
        references={"perfect calibration": [(0, 0), (1, 1)]},
        bars=[(k / BINS, (k + 1) / BINS, right[k] / sizes[k]) for k in np.flatnonzero(sizes).tolist()],
    )
    return Panel("calibration", "Calibration", "Bars under the line are overconfident.", [plot])


def precision_recall_panel(
    name: str, truth: Array, probabilities: Array, threshold: float, scores: Mapping[str, float]
) -> Panel:
    """The curve of the class `name`, with a marker at the `scores` that its `threshold` gives."""
    _, hits, false = ranking_counts(truth, probabilities)
    curve = np.c_[hits / max(hits[-1], 1), hits / (hits + false)]
    plot = Plot(
        Scale("Recall", percent=True),
        Scale("Precision", percent=True, ticks={k / 5: f"{20 * k}%" for k in range(6)}),
        lines={
            f"threshold {threshold:.3g}": [(scores["recall"], scores["precision"])],
            "all thresholds": curve[np.diff(hits, prepend=0) > 0] if truth.any() else curve,
        },
        references={"chance": [(0, truth.mean()), (1, truth.mean())]},
    )
    note = (
        f"A node is called “{name}” from a probability of {threshold:.3g}. That finds {scores['recall']:.1%} "
        f"of them, and {scores['precision']:.1%} of those calls are right."
    )
    return Panel("precision-recall", "Precision and recall", note, [plot])
