"""Columns that give the label away, and nodes that are listed twice. The tables are synthetic."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from tf_coalign.io.read import read_tables
from tf_coalign.io.splits import resplit
from tf_coalign.io.storage import fingerprint

COUNT = 500
RNG = np.random.default_rng(0)
NAMES = np.array(["apple", "pear", "plum", "quince"])
CODES = RNG.integers(4, size=COUNT)
CLASSES, PRICES = NAMES[CODES], RNG.lognormal(8, 1, COUNT)
NOISY = np.where(RNG.random(COUNT) < 0.03, (CODES + 1) % 4, CODES)
GAPS = RNG.random(COUNT) < 0.4
TEXTS = [" ".join(f"w{word}" for word in words) for words in RNG.integers(900, size=(COUNT, 8))]
RARE = np.arange(COUNT) % 50 == 0
FILLER = {f"f{k}": RNG.normal(size=COUNT) for k in range(40)}


def read(label, columns, **options):
    """The columns that were kept, and the sentences on suspects."""
    frame = pd.DataFrame({"id": [f"n{row}" for row in range(len(label))], "y": label, **columns})
    tables = read_tables(frame, label="y", **options)
    kept = [part for name, column in tables.nodes["node"].columns.items() for part in column.parts or [name]]
    return [name for name in kept if name not in FILLER], " ".join(tables.layout["suspect_columns"])


@pytest.mark.parametrize("others", [{}, FILLER], ids=["narrow", "wide"])
@pytest.mark.parametrize(
    ("label", "columns"),
    [
        (CLASSES, {"c": NAMES[NOISY]}),
        (CLASSES, {"c": np.array(["P-1", "P-2", "P-3", "P-4"])[NOISY]}),
        (CLASSES, {"c": NOISY * 0.3}),
        (CLASSES, {"c": np.where(GAPS, "", CLASSES)}),
        (CLASSES, {"c": np.where(GAPS, "unknown", CLASSES)}),
        (CLASSES, {"c": np.where(GAPS, np.nan, CODES)}),
        (CLASSES, {f"c{k}": (k == NOISY).astype(int) for k in range(4)}),
        (CLASSES, {f"c{k}": k == CODES for k in range(1, 4)}),
        (CLASSES, {f"c{k}": np.where(k == CODES, "x", "") for k in range(4)}),
        (CLASSES, {"is_plum": CODES == 2}),
        (CLASSES, {"c": list(np.eye(4)[CODES])}),
        (np.where(RARE, "fraud", "ok"), {"c": RARE.astype(int)}),
        (np.where(RARE, "fraud", "ok"), {"c": np.where(RARE, "refunded", "")}),
        (np.where(GAPS, np.char.add(CLASSES, "|ripe"), CLASSES), {"c": GAPS}),
        (PRICES, {"c": PRICES}),
        (PRICES, {"c": 3 - PRICES / 1000}),
        (PRICES, {"c": np.log(PRICES).round(2)}),
        (PRICES, {"c": PRICES.round(-3)}),
        (PRICES.round(-1), {"c": PRICES}),
        (PRICES, {"c": np.where(GAPS, np.nan, PRICES)}),
        (PRICES, {"c": np.where(NOISY == CODES, PRICES, PRICES[::-1])}),
    ],
)
def test_copies_are_left_out(label, columns, others):
    assert read(label, columns | others) == ([], "")


@pytest.mark.parametrize(
    ("label", "column"),
    [
        (CLASSES, [f"E{code}" for code in CODES + 4 * RNG.integers(5, size=COUNT)]),
        (CLASSES, CODES + 4 * RNG.integers(5, size=COUNT)),
        (CLASSES, [f"{text} ({name})" for text, name in zip(TEXTS, CLASSES, strict=True)]),
        (CLASSES, [f"{text} tag{code}" for text, code in zip(TEXTS, CODES, strict=True)]),
        (CLASSES, CODES == 2),
        (np.where(PRICES > 3000, "dear", "cheap"), PRICES),
        (PRICES, PRICES * RNG.normal(1, 0.1, COUNT)),
        (PRICES, [f"band{band}" for band in pd.qcut(PRICES, 6, labels=False)]),
        (PRICES.round(), [f"{text} for ${price:,.0f}" for text, price in zip(TEXTS, PRICES, strict=True)]),
    ],
)
def test_possible_evidence_is_named_and_kept_unless_unlabelled_nodes_lack_it(label, column):
    hidden = np.arange(COUNT) % 5 == 0
    label = pd.Series(label).mask(hidden)
    kept, suspects = read(label, {"c": column})
    assert kept == ["c"]
    assert suspects.startswith("Column 'c' may give the label away")
    assert not any(name in suspects for name in NAMES)
    assert read(label, {"c": pd.Series(column).mask(hidden)}) == ([], "")


def test_a_copy_that_is_asked_for_is_named():
    kept, suspects = read(CLASSES, {"c": CLASSES}, kinds={"c": "category"})
    assert (kept, suspects) == (["c"], "Column 'c' may give the label away: it is a copy of the label.")


@given(st.integers(0, 999), st.integers(12, 300), st.sampled_from(["classes", "rare", "numbers"]))
def test_unrelated_and_merely_useful_columns_raise_no_doubt(seed, count, task):
    rng = np.random.default_rng(seed)
    rows = np.arange(count)
    label = {"classes": rows % 3, "rare": (rows < 3).astype(int), "numbers": rng.normal(size=count)}[task]
    columns = {
        "flag": rng.random(count) < 0.1,
        "shop": rng.choice(list("abcdefgh"), count),
        "visits": rng.poisson(5, count),
        "useful": label + rng.normal(size=count),
        "title": TEXTS[:count],
    }
    assert read(label, columns) == (list(columns), "")


@pytest.mark.parametrize("label", [CLASSES, PRICES], ids=["classes", "numbers"])
@pytest.mark.parametrize("content", ["text", "dense", "sparse", "columns"])
def test_a_drawn_split_keeps_duplicates_together(content, label):
    twice, vectors = np.tile(np.arange(COUNT // 2), 2), RNG.normal(size=(COUNT, 10)).clip(0)
    nodes = {
        "text": pd.DataFrame({"id": range(COUNT), "title": np.array(TEXTS)[twice]}),
        "dense": vectors[twice] + 1,
        "sparse": sp.csr_array(vectors[twice]),
        "columns": pd.DataFrame(vectors[twice]).add_prefix("x").assign(id=range(COUNT)),
    }[content]
    tables = read_tables(nodes, label=label[twice])
    first, second = tables.labels.split.reshape(2, -1)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(np.bincount(first) / len(first), [0, 0.6, 0.2, 0.2], atol=0.03)
    assert tables.layout["suspect_columns"] == []
    assert fingerprint(resplit(tables, 4)) == fingerprint(read_tables(nodes, label=label[twice], seed=4))


def test_boilerplate_makes_no_duplicates():
    frame = pd.DataFrame({"id": range(COUNT), "title": np.where(GAPS, "No description is available", TEXTS)})
    split = read_tables(frame, label=CLASSES).labels.split
    np.testing.assert_array_equal(split, read_tables(frame[["id"]], label=CLASSES).labels.split)
