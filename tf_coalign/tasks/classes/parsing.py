"""Cells to classes: which separator divides several labels, and which spellings are one class."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tf_coalign.tasks.classes.base import LABEL_SEPARATOR
from tf_coalign.tasks.raw_targets import ITEM_BREAK, NO, YES, Cells

SEPARATORS = (LABEL_SEPARATOR, ";", ",")
SEVERAL_CELLS = 3  # or fewer, if they are a tenth of all
RECURRING = 0.9  # the share of parts that must recur, which leaves room for a few that always go together


def find_separator(cells: Cells, multi_label: bool = False) -> str | None:
    """The separator that several cells have, and whose parts recur, alone or with different partners.

    So `fish;rare` beside `fish` and `birds;rare` is two labels, and `Washington, DC` is one. If the task is
    known to be `multi_label`, a separator only needs to occur.
    """
    values, votes = cells.values[cells.votes > 0], cells.votes[cells.votes > 0]
    if values.str.contains(ITEM_BREAK, regex=False).any():
        return ITEM_BREAK
    present = [mark for mark in SEPARATORS if values.str.contains(mark, regex=False).any()]
    for mark in present:
        parts = _parts(values, mark).rename("part").reset_index().drop_duplicates()
        parts = parts.assign(votes=votes[parts["index"]], part=parts["part"].str.lower())
        of_part = parts.groupby("part")["votes"]
        parts = parts.assign(recurs=of_part.transform("size") > 1, repeats=of_part.transform("sum") > 1)
        parts = parts[parts["index"].duplicated(keep=False)]
        count = votes[parts["index"].unique()].sum()
        recurring, repeating = (parts["votes"][parts[name]].sum() for name in ("recurs", "repeats"))
        several = count >= min(SEVERAL_CELLS, votes.sum() / 10)
        if several and recurring >= max(RECURRING * repeating, parts["votes"].sum() / 2):
            return mark
    return next(iter(present), LABEL_SEPARATOR) if multi_label else None


def parse_classes(
    cells: Cells, separator: str | None, known: Sequence[str] = (), verbatim: bool = False
) -> tuple[list[str], sp.csr_array, list[str]]:
    """The classes, a boolean `[nodes, classes]` matrix, and the respellings that were made, as "old as new".

    Args:
        separator: Divides a cell into labels. With None, a cell is one class.
        known: Classes that come first, in this order and spelling, whether or not a node has them.
        verbatim: Whether the labels are names of columns, which are never respelled.
    """
    used = np.flatnonzero(np.bincount(cells.codes + 1, minlength=1)[1:])
    if separator is None:
        parts = pd.Series(cells.values[used]).str.replace(ITEM_BREAK, LABEL_SEPARATOR, regex=False)
    else:
        parts = _parts(cells.values[used], separator)
    rows, changed = used[parts.index], []
    if not verbatim:
        parts = parts.str.normalize("NFC").str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
        usual = _usual_spellings(pd.Series(cells.votes[rows], parts).groupby(level=0).sum(), known)
        parts, changed = parts.map(usual), [f"{old} as {new}" for old, new in usual.items() if old != new]
    names = [*known, *sorted(set(parts) - set(known))]
    of_value = sp.csr_array(
        (np.ones(len(rows), bool), (rows, pd.Index(names).get_indexer(parts))),
        shape=(len(cells.values) + 1, len(names)),
    )
    return names, of_value[cells.codes], changed


def _parts(values: pd.Index, separator: str) -> pd.Series:
    """Each value's labels, indexed by the value's position."""
    lists = pd.Series(values).str.replace(separator, ITEM_BREAK, regex=False).str.split(ITEM_BREAK)
    parts = lists.explode().astype("str").str.strip()
    return parts[parts != ""]


def _usual_spellings(votes: pd.Series, known: Sequence[str]) -> dict[str, str]:
    """Maps each label to the `known` spelling of its class, or else to the one with the most `votes`."""
    ranked = [*known, *votes.sort_values(ascending=False, kind="stable").index]
    folded = pd.Series(ranked, dtype="str").str.normalize("NFKC").str.casefold()
    voted = set(folded[: len(known) + np.count_nonzero(votes)])
    same = {"true": "1", "false": "0"}
    if voted <= {*YES, *NO} and not voted.isdisjoint(YES) and not voted.isdisjoint(NO):
        same = dict.fromkeys(YES, "1") | dict.fromkeys(NO, "0")
    first: dict[str, str] = {}
    usual = {}
    for name, word in zip(ranked, folded, strict=True):
        # In a short code, such as the genotype "Aa" or the rating "AAA", letter case may be meant.
        is_word = len(word) > 3 or (len(word) == 3 and len(set(word)) > 1) or word in ("no", "ok")
        usual[name] = first.setdefault(same.get(word, word if is_word else name), name)
    usual |= {name: name for name in known}
    return {name: usual[name] for name in votes.index}
