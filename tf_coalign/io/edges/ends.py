"""Finds the two columns of an edge table that hold its ends, where their names do not tell."""

from collections.abc import Sequence
from itertools import combinations

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_coalign.errors import InputError
from tf_coalign.io.columns.dates import DATE
from tf_coalign.io.columns.infer import FEW_VALUES, IDENTIFIER_NAME
from tf_coalign.io.raw_table import WHOLE_FLOAT, RawTable, as_cells, listing, series

SAMPLE_ROWS = 20_000
MAX_CANDIDATES = 20
FAR_FEWER = 0.5  # of the ids that another column covers
RATING_VALUES = 10
NO_ID = rf"[+-]?\d*[.,]\d+|-\d+|{DATE.removeprefix('(?i)')}|"
END_OPTIONS = "--source-column and --target-column"

type Pair = tuple[str, str]


def find_ends(
    table: RawTable, names: Sequence[str], ids: Sequence[pd.Index], fixed: str | None = None
) -> Pair:
    """The source and the target among the columns `names`.

    Args:
        ids: Those of each end's type, or none.
        fixed: The first of the names, if it is known to be the source.
    """
    if len(names) == 2 or not len(table):
        return names[0], names[1]
    rows = table.sample(SAMPLE_ROWS)
    columns = {name: tidy_ids(rows, name) for name in names[:MAX_CANDIDATES]}
    pair = _by_ids(table.name, columns, ids) if ids else _by_contents(table.name, columns)
    if fixed and fixed not in pair:
        raise _unclear(table.name, [fixed, *pair])
    return (pair[1], pair[0]) if fixed == pair[1] else pair


def tidy_ids(table: RawTable, column: str) -> pd.Series:
    """The cells as they are matched to ids: without outer spaces, or the ".0" of a float."""
    return series(table.text(column)).str.strip().str.replace(WHOLE_FLOAT, r"\1", regex=True)


def known_ids(cells: pd.Series, ids: pd.Index) -> pd.Index:
    """Those of the cells' values that are ids. The few cells are hashed, and not the many ids."""
    every = as_cells(ids)
    found = every.filter(pc.is_in(every, pa.array(cells.unique(), every.type)))
    return pd.Index(series(found))


def _by_ids(name: str, columns: dict[str, pd.Series], ids: Sequence[pd.Index]) -> Pair:
    """A column that covers far fewer ids than the others, as a rating does, is no end."""
    cells = pd.concat(columns.values())
    shares, coverage = [], []
    for known in (known_ids(cells, ids[0]), known_ids(cells, ids[-1])):
        hits = {column: text[text.isin(known)] for column, text in columns.items()}
        shares.append({column: len(hit) / len(columns[column]) for column, hit in hits.items()})
        coverage.append({column: hit.nunique() * shares[-1][column] for column, hit in hits.items()})

    def fits(pair: Pair) -> bool:
        return all(
            covered[end] > 0 and covered[end] >= FAR_FEWER * max(n for c, n in covered.items() if c != other)
            for covered, end, other in zip(coverage, pair, pair[::-1], strict=True)
        )

    first, second, third, *_ = columns
    if _is_serial(columns[first]) and shares[1][second] > FAR_FEWER:
        _refuse_neighbour_columns(name, columns, known)
    pairs = [pair for pair in combinations(columns, 2) if fits(pair)]
    pairs = pairs or [pair for pair in combinations(reversed(columns), 2) if fits(pair)]
    candidates = [column for column in columns if coverage[0][column] or coverage[1][column]]
    if not candidates or (not pairs and len(candidates) < 2):
        return first, second  # The caller reports the ends that are no ids.
    if (first, second) in pairs:
        # Row numbers that happen to be ids, before the true ends, look like a table of a node's neighbours.
        if not (_is_serial(columns[first]) and (second, third) in pairs and (first, third) in pairs):
            return first, second
    elif len(pairs) == 1:
        ((source, target),) = pairs
        # A few hubs and a measurement are not told from a rating and many nodes.
        lopsided = ids[0] is ids[-1] and coverage[1][target] < FAR_FEWER * coverage[0][source]
        if not (lopsided and source == first and shares[1][second] == 1):
            return source, target
    raise _unclear(name, candidates)


def _by_contents(name: str, columns: dict[str, pd.Series]) -> Pair:
    """Without ids: the first two columns that could hold them, unless one is a serial number or a tag."""
    columns = {c: text for c, text in columns.items() if text.str.lower().str.fullmatch(NO_ID).mean() < 0.5}
    if len(columns) < 2:
        raise InputError(
            f"{name}: edges need two columns of ids, and has fewer. Name them with {END_OPTIONS}."
        )
    first, second, *later = columns
    values = {column: pd.Index(text.unique()) for column, text in columns.items()}

    def overlap(one: str, other: str) -> bool:
        return values[one].isin(values[other]).sum() >= FAR_FEWER * max(len(values[one]), len(values[other]))

    def is_words(column: str) -> bool:
        return not values[column].str.isdecimal().all()

    if later and _is_serial(columns[first]) and overlap(second, later[0]):
        if IDENTIFIER_NAME.search(first) or not columns[second].isin(values[first]).any():
            return second, later[0]
        raise _unclear(name, [first, second, later[0]])
    few, many = sorted((first, second), key=lambda column: len(values[column]))
    rivals = [c for c in later if len(values[few]) < FAR_FEWER * min(len(values[c]), len(values[many]))]
    alike = [column for column in rivals if overlap(many, column)]
    if len(alike) == 1 and (is_words(few) or is_words(many) or len(values[few]) <= RATING_VALUES):
        return many, alike[0]
    is_tag = len(values[few]) <= FEW_VALUES and any(map(is_words, rivals))
    is_rating = len(values[few]) <= RATING_VALUES and rivals and not is_words(few)
    if alike or is_tag or is_rating:
        raise _unclear(name, [first, second, *rivals])
    return first, second


def _is_serial(cells: pd.Series) -> bool:
    return len(cells) >= FEW_VALUES and cells.is_unique


def _refuse_neighbour_columns(name: str, columns: dict[str, pd.Series], known: pd.Index) -> None:
    """An adjacency list that a spreadsheet padded: ids in every column, and ever fewer of them."""
    later = [text[text != ""] for text in list(columns.values())[1:4]]
    sizes = [len(text) for text in later]
    if len(set(sizes)) == 3 and sizes == sorted(sizes, reverse=True) and later[1].isin(known).all():
        raise InputError(
            f"{name}: it looks like an adjacency list, with a node's neighbours in several columns."
            " Save it as text without a header, under a name that ends in .adjlist, or with one edge a row."
        )


def _unclear(name: str, candidates: Sequence[str]) -> InputError:
    return InputError(
        f"{name}: it is unclear which two of the columns {listing(candidates, 8)} are the edges' ends."
        f" If a row is one edge, name them with {END_OPTIONS}. If it is a node and all its neighbours,"
        " save it as text without a header, under a name that ends in .adjlist."
    )
