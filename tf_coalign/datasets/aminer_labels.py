"""Labels and splits for AMiner's papers and, on request, for their authors."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tf_coalign.io.splits import build_labels, flat_ids, stratified_split
from tf_coalign.io.tables import SPLITS, Labels, NodeTable, Relation


def label_nodes(
    nodes: dict[str, NodeTable],
    paper_labels: Sequence[str],
    fractions: Sequence[float],
    seed: int,
    writes: Relation | None,
) -> Labels:
    """Splits the papers by `fractions`, and labels their authors too if `writes` is given.

    An author joins the first of train, val and test in which they have a paper, and takes the commonest label
    of their papers in that split alone, so no label reaches an earlier split. Ties go to the first by name.
    """
    classes, names = pd.factorize(pd.Index(paper_labels), sort=True)
    ids, papers = flat_ids(nodes), len(classes)
    targets = np.zeros((len(ids), len(names)), bool)
    targets[np.arange(papers), classes] = True
    split = stratified_split(ids, sp.csr_array(targets), fractions, seed)
    if writes is None:
        return build_labels(["paper"], list(names), sp.csr_array(targets), split, multi_label=False)

    for value in SPLITS.values():
        counted = (split[writes.target] == value) & (split[papers + writes.source] == 0)
        votes = np.zeros(targets.shape, np.int32)
        np.add.at(votes, (papers + writes.source[counted], classes[writes.target[counted]]), 1)
        authors = np.flatnonzero(votes.any(axis=1))
        targets[authors, votes[authors].argmax(axis=1)] = True
        split[authors] = value
    return build_labels(["paper", "author"], list(names), sp.csr_array(targets), split, multi_label=False)
