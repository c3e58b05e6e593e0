"""Which task a label column sets, and which of its cells are labels."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from tf_coalign.errors import InputError
from tf_coalign.io.read import read_tables
from tf_coalign.io.splits import resplit
from tf_coalign.io.storage import fingerprint

RNG = np.random.default_rng(0)
PRICES = RNG.lognormal(7, 1, 200).round(2)


def read(cells, columns=None, **options):
    frame = pd.DataFrame({"id": [f"n{row}" for row in range(len(cells))], "y": cells, **(columns or {})})
    return read_tables(frame, **{"label": "y", **options})


@pytest.mark.parametrize(
    ("cells", "task", "advice"),
    [
        (PRICES, "regression", ""),
        (PRICES.astype(int), "regression", ""),
        ([120, 4500, 87, 310, 999, 42], "regression", ""),
        ((RNG.pareto(0.8, 5000) * 10).astype(int), "regression", ""),
        (list(range(10_001)) * 3, "regression", ""),
        ([0.5, 1, 1.5] * 20, "regression", "--task classification"),
        ([1, 2, 3, 4, 5] * 20, "classification", ""),
        ([1.0, 2.0, None] * 20, "classification", ""),
        (list(range(18, 80)) * 5, "classification", "--task regression"),
        ([f"{code:05d}" for code in range(30)] * 2, "classification", ""),
    ],
)
def test_numbers_are_a_quantity_or_classes(cells, task, advice):
    tables = read(cells)
    assert tables.labels.task.name == task
    assert advice in " ".join(tables.notes) if advice else not tables.notes


@pytest.mark.parametrize(
    "spell", ["${:,.2f}".format, lambda price: f"{price:,.2f} €".translate(str.maketrans(",.", ".,"))]
)
def test_prices_as_people_write_them(spell):
    labels = read([*map(spell, PRICES), "", "n/a", "TBD", "-1"]).labels
    np.testing.assert_array_equal(labels.matrix[:, 0], [*PRICES, *[np.nan] * 4])
    assert not labels.split[-4:].any()


def test_the_task_can_be_set():
    stars = [1, 2, 3, 4, 5] * 8
    assert read(stars, task="regression").labels.matrix[:, 0].tolist() == stars
    assert read([0.5, 1.5] * 8, task="classification").labels.classes == ("0.5", "1.5")
    assert read(["a|b", "a", "b"] * 8, task="classification").labels.classes == ("a", "a|b", "b")
    assert read(["a;b", "c"] * 8, task="multilabel").labels.classes == ("a", "b", "c")


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([*map(str, PRICES), "ask us"], {}, "row 200, column 'y': 'ask us' is not a number.*--unlabelled"),
        (list("xyxy"), {"task": "regression"}, "'x' .* is not a number"),
        ([2.5] * 9, {}, "two different numbers"),
        (list("xyxy"), {"task": "links"}, "not supported yet"),
        (list("xyxy"), {"task": "ranking"}, "must be one of"),
        (list("xyxy"), {"task": "classification", "label_separator": ";"}, "several labels"),
        (["fraud", "unknown"] * 4, {}, "--keep-class=unknown"),
    ],
)
def test_refusals(cells, options, message):
    with pytest.raises(InputError, match=message):
        read(cells, **options)


def test_minus_one_is_a_value_in_an_array_of_numbers():
    values = np.r_[PRICES, -1, -1, np.nan]
    np.testing.assert_array_equal(read_tables(np.ones((203, 2)), label=values).labels.matrix[:, 0], values)
    assert read_tables(np.ones((8, 2)), label=[1, -1] * 4).labels.classes == ("-1", "1")


@given(st.integers(0, 99))
def test_a_split_of_numbers_is_stratified_and_can_be_drawn_again(seed):
    tables = read(PRICES, seed=seed)
    by_size = tables.labels.split[np.argsort(PRICES)].reshape(10, 20)
    assert [np.bincount(tenth).tolist() for tenth in by_size] == [[0, 12, 4, 4]] * 10
    assert fingerprint(resplit(read(PRICES, seed=100), seed)) == fingerprint(tables)


@pytest.mark.parametrize("option", ["split_column", "time_column"])
@pytest.mark.parametrize("held_out", [PRICES[:20], ["1|2", "1", "2", "2|1"] * 5, ["EU", "NA"] * 10])
def test_test_labels_do_not_choose_the_task(option, held_out):
    part = ["train"] * 60 + ["val"] * 20 + ["test"] * 20
    column = part if option == "split_column" else [1] * 60 + [2] * 20 + [3] * 20
    labels = read(
        ["1", "2", "2", "NA"] * 20 + list(map(str, held_out)), {"s": column}, **{option: "s"}
    ).labels
    assert (labels.task.name, labels.classes) == ("classification", ("1", "2"))


@pytest.mark.parametrize(
    ("others", "cell", "is_class"),
    [
        *((["cat", "dog"], cell, False) for cell in ("unknown", "Unlabeled", "TBD", "NA", "?", "-1", "None")),
        (["EU", "AS", "SA"], "NA", True),
        (["en", "de"], "NA", False),
        (["YES", "NO"], "NA", False),
        (["1"], "-1", True),
        (["0", "1"], "-1", True),
        (["-2", "0", "1", "2"], "-1", True),
        (["0", "1", "2"], "-1.0", False),
        (["mild", "severe"], "none", True),
        (["+"], "-", True),
    ],
)
def test_cells_that_look_like_no_label(others, cell, is_class):
    cells = [*others, cell] * 6
    tables = read(cells)
    assert (len(tables.labels.classes), tables.labels.split[-1] > 0) == (len(others) + is_class, is_class)
    assert is_class or f"--keep-class={cell}" in " ".join(tables.notes)
    assert len(read(cells, keep_class=cell).labels.classes) == len(others) + 1


def test_a_user_names_other_placeholders():
    assert read(["a", "b", "Other"] * 6, unlabelled=["other"]).labels.classes == ("a", "b")
    assert np.isnan(read([*PRICES, -999.0], unlabelled=-999).labels.matrix[-1, 0])


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["1", "1", "True", "0", "0", "false"], ("0", "1")),
        ([1, True, True, 0, False, False], ("False", "True")),
        (["yes", "yes", "Yes", "no", "no", "NO", "N"], ("no", "yes")),
        (["cat", "cat", "Cat", "dog"], ("cat", "dog")),
        (["AAA", "Aaa", "N", "F"], ("AAA", "Aaa", "F", "N")),
    ],
)
def test_spellings_of_one_class(cells, classes):
    assert read(cells * 4).labels.classes == classes


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        *((["a", "b", f"a{mark}new", f"b{mark}new"] * 9, ("a", "b", "new")) for mark in ("|", ";", ", ")),
        (["['a']", "['b']", "['a', 'new']", "['b' 'new']", "[]"] * 9, ("a", "b", "new")),
        (["1", "2", "1,2,3", "2,3"] * 9, ("1", "2", "3")),
        (["a", "b"] * 20 + ["a|b"], ("a", "a|b", "b")),
        (["Bath, UK", "York, UK", "Lyon, FR"] * 9, ("Bath, UK", "Lyon, FR", "York, UK")),
    ],
)
def test_a_separator_counts_if_its_parts_recur(cells, classes):
    assert read(cells).labels.classes == classes


def test_zeros_are_negatives_and_empty_cells_are_unlabelled():
    columns = {"x": [0, 1, 0, None, 0] * 10}
    tables = read([1, 0, 0, None, None] * 10, columns, label=["y", "x"])
    assert (tables.labels.split[:5] > 0).tolist() == [True, True, True, False, False]
    assert np.bincount(resplit(tables, 3).labels.split[2::5]).tolist() == [0, 6, 2, 2]
    as_before = read([1, 0, 0, None, None] * 10, columns, label=["y", "x"], unlabelled=0)
    assert (as_before.labels.split[:5] > 0).tolist() == [True, True, False, False, False]


def test_columns_of_ticks_have_no_zeros():
    labels = read([1, None, None] * 9, {"x": [None, 1, None] * 9}, label=["y", "x"]).labels
    assert (labels.split[:3] > 0).tolist() == [True, True, False]


@pytest.mark.parametrize("form", [np.array, sp.csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    ("third", "options", "task", "labelled"),
    [
        ([1, 0], {}, "classification", [1, 0]),
        ([1, 0], {"task": "multilabel"}, "multilabel", [1, 1]),
        ([1, 1], {}, "multilabel", [1, 1]),
        ([1, 1], {"unlabelled": 0}, "multilabel", [1, 0]),
        ([np.nan, np.nan], {}, "multilabel", [0, 1]),
    ],
)
def test_a_row_of_zeros_in_a_matrix(form, third, options, task, labelled):
    matrix = form(np.array([[1, 0], [0, 1], third, [0, 0]] * 5))
    labels = read_tables(np.ones((20, 2)), label=matrix, **options).labels
    assert (labels.task.name, (labels.split[2:4] > 0).tolist()) == (task, labelled)


def test_masks_are_the_split_and_never_features():
    masks = {
        "train_mask": [1, 1, 0, 0, 0] * 4,
        "valMask": [0, 0, 1, 0, 0] * 4,
        "test_mask": [0, 0, 0, 1, 0] * 4,
    }
    masks = {name: np.array(mask, bool) for name, mask in masks.items()}
    tables = read(list("xy") * 10, masks)
    assert (tables.labels.split.tolist(), tables.nodes["node"].columns) == ([1, 1, 2, 3, 0] * 4, {})
    assert resplit(tables, 1) is tables
    assert (
        list(
            read(list("xy") * 10, masks | {"t": [1, 2, 3, 4] * 5}, time_column="t", drop="t")
            .nodes["node"]
            .columns
        )
        == []
    )
    with pytest.raises(InputError, match=r"row 0, column 'test_mask'.* second split"):
        read(list("xy") * 10, masks | {"test_mask": [True] * 20})
