"""Where a run's edges, content and labels disagree, as DataFrames by the user's ids.

run = coalign.load_run("runs/papers")
coalign.audit.wrong_edges(run, top=20)
print(coalign.audit.explain(run, "p042"))
"""

from pathlib import Path
from typing import Any

import pandas as pd

from tf_coalign.audit.context import AuditContext
from tf_coalign.audit.edges import ranked, score_candidates, score_edges
from tf_coalign.audit.explanation import Explanation, explanation
from tf_coalign.audit.labels import doubted
from tf_coalign.errors import InputError
from tf_coalign.io.output import write_csv
from tf_coalign.training.run import Run

__all__ = ["Explanation", "doubted_labels", "explain", "missing_edges", "write_lists", "wrong_edges"]

TOP = 100  # the rows of a list


def wrong_edges(run: Run, top: int | None = TOP) -> pd.DataFrame:
    """The given edges that look least like the others, the most suspect first. `top=None` ranks them all.

    A `score` above one half means that the edge looks more like a random pair than like an edge. The evidence
    follows: `relation`, `content_similarity`, `source_class`, `target_class` and `shared_neighbours`.
    For regression, `source_value` and `target_value` stand in place of the classes.
    """
    context = AuditContext(run)
    return ranked(context, score_edges(context), _checked(top))


def missing_edges(run: Run, top: int | None = TOP) -> pd.DataFrame:
    """The unlinked pairs that look most like edges, the likeliest first, in the columns of `wrong_edges`.

    At most a few dozen candidates are scored for each node. `top=None` gives them all.
    """
    context = AuditContext(run)
    return ranked(context, score_candidates(context), _checked(top))


def doubted_labels(run: Run, top: int | None = TOP) -> pd.DataFrame:
    """Training nodes, most doubtful first. Above a `score` of one half, `suggested` is far from `label`."""
    return doubted(AuditContext(run), _checked(top))


def explain(
    run: Run, node: Any, *, node_type: str | None = None, label: str | None = None, top: int | None = 10
) -> Explanation:
    """The neighbours, and the words or columns, that moved one node most.

    Args:
        node: The node's id.
        node_type: Needed only if labelled nodes of several types have that id.
        label: The class to explain. By default the predicted one. Regression takes none.
    """
    return explanation(run, node, node_type, label, _checked(top))


def write_lists(run: Run, folder: str | Path, top: int | None = TOP) -> dict[Path, pd.DataFrame]:
    """What `tf-coalign audit` does: writes the three lists as CSV files, and returns them by path."""
    context, top = AuditContext(run), _checked(top)
    lists = {
        Path(folder, "wrong_edges.csv"): ranked(context, score_edges(context), top),
        Path(folder, "missing_edges.csv"): ranked(context, score_candidates(context), top),
        Path(folder, "doubted_labels.csv"): doubted(context, top),
    }
    for path, frame in lists.items():
        write_csv(frame, path)
    return lists


def _checked(top: int | None) -> int | None:
    if top is not None and top < 1:
        raise InputError(f"`top` must be at least 1, or None for all. Received: {top}")
    return top
