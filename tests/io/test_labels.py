"""Labels and splits."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tf_coalign.errors import InputError
from tf_coalign.io.read import read_tables
from tf_coalign.io.splits import resplit
from tf_coalign.io.storage import fingerprint


def table(labels, **columns):
    return pd.DataFrame({"id": [f"n{row}" for row in range(len(labels))], "y": labels, **columns})


def names(labels):
    classes = np.array(labels.classes + labels.unseen)
    return ["|".join(classes[row]) for row in labels.matrix.toarray()]


def members(tables, split):
    return set(tables.nodes["node"].ids[tables.labels.nodes(split)])


def test_several_labels_in_a_cell():
    labels = read_tables(table(["x|y", "x", "", "y"]), label="y").labels
    assert (labels.task.name, labels.classes, names(labels)) == (
        "multilabel",
        ("x", "y"),
        ["x|y", "x", "", "y"],
    )
    assert (labels.split > 0).tolist() == [True, True, False, True]


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (table(["x; y", "x", None, "y;y"]), {"label": "y", "label_separator": ";"}),
        (table([["x", "y"], ["x"], [], ["y"]]), {"label": "y"}),
        (table([1, 0, None, 1], x=[True, True, False, False]), {"label": ["y", "x"]}),
        (np.eye(4), {"label": pd.DataFrame({"x": [1, 1, 0, 0], "y": [1, 0, 0, 1]})}),
    ],
)
def test_other_forms_of_several_labels(frame, options):
    labels = read_tables(frame, **options).labels
    assert (labels.task.name, names(labels)) == ("multilabel", ["x|y", "x", "", "y"])


@pytest.mark.parametrize(
    "label",
    [
        [0, 1, None, 0],
        np.array([0, 1, np.nan, 0]),
        np.array([0, 1, -1, 0]),
        ["0", "1.0", "", "0"],
        np.array([[1, 0], [0, 1], [0, 0], [1, 0]]),
    ],
)
def test_arrays_of_classes(label):
    labels = read_tables(np.eye(4), label=label).labels
    assert (labels.task.name, names(labels)) == ("classification", ["0", "1", "", "0"])


def test_types_share_their_classes():
    nodes = {"paper": table(list("xxy")), "author": table(list("yz"))}
    labels = read_tables(nodes, label=["paper.y", "author.y"]).labels
    assert (labels.types, labels.task.exclusive, names(labels)) == (("paper", "author"), True, list("xxyyz"))


def test_rare_classes_are_shared_out_and_a_class_of_one_trains():
    labels = read_tables(table(["ok"] * 95 + ["fraud"] * 5 + ["odd"]), label="y").labels
    assert labels.classes == ("fraud", "odd", "ok")
    counts = [labels.matrix[labels.nodes(split)].sum(axis=0).tolist() for split in ("train", "val", "test")]
    assert counts == [[3, 1, 57], [1, 0, 19], [1, 0, 19]]


@given(st.lists(st.sampled_from(["x", "y", "z", "x|z", ""]), max_size=30), st.integers(0, 9))
def test_the_split_ignores_row_order(cells, seed):
    frame = table(["x", "x", "y", *cells])
    first, second = (
        read_tables(rows, label="y", seed=seed) for rows in (frame, frame.sample(frac=1, random_state=0))
    )
    assert members(first, "val")
    assert all(members(first, split) == members(second, split) for split in ("train", "val", "test"))


def test_resplit_equals_reading_with_that_seed():
    frame = table(list("xy") * 20, part=["train", "train", "val", "test"] * 10)
    drawn = read_tables(frame, label="y")
    assert (
        fingerprint(resplit(drawn, 1))
        == fingerprint(read_tables(frame, label="y", seed=1))
        != fingerprint(drawn)
    )
    given = read_tables(frame, label="y", split_column="part")
    assert resplit(given, 1) is given


def test_test_labels_change_nothing_that_is_trained():
    part = ["train"] * 30 + ["test"] * 30
    results = []
    for held_out in (list("xy") * 15, ["a", "x|y", ""] * 10):
        frame = table(list("xy") * 15 + held_out, part=part, hint=list("pq") * 30, size=[1, 2, 3] * 20)
        tables = read_tables(frame, label="y", split_column="part")
        labels = tables.labels
        results.append(
            (
                labels.classes,
                labels.task.name,
                labels.split[:30].tolist(),
                list(tables.nodes["node"].columns),
            )
        )
    assert results[0] == results[1]
    assert (labels.classes, labels.unseen, results[0][3]) == (("x", "y"), ("a", "x|y"), ["size"])
    assert "No node is marked 'val', so 8 of the training nodes validate." in tables.notes


def test_a_split_column_needs_no_test_rows():
    frame = table([*"xyxy", ""], part=["Train", "train", "validation", "", "train"])
    assert read_tables(frame, label="y", split_column="part").labels.split.tolist() == [1, 1, 2, 0, 0]


@pytest.mark.parametrize("spell", [int, "{}-06-01".format])
def test_a_split_by_time_keeps_ties_together(spell):
    years = [2005, 2001, 2001, 2002, 2002, 2002, 2003, 2003, 2004, 2005]
    tables = read_tables(table(list("xy") * 5, year=list(map(spell, years))), label="y", time_column="year")
    assert tables.labels.split.tolist() == [3, 1, 1, 1, 1, 1, 2, 2, 2, 3]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (table(["", ""]), {}, "no node has a label"),
        (table(list("xxx")), {}, "two classes or more, and found 'x'"),
        (table(list("xyz")), {}, "No class has two nodes"),
        (table([f"c{row}" for row in range(10_001)]), {}, "limit is 10,000 classes"),
        (
            table(list("xyx"), s=["train", "tset", ""]),
            {"split_column": "s"},
            "row 1, column 's': 'tset' is not a split",
        ),
        (table(list("xyx"), s=["val"] * 3), {"split_column": "s"}, "no labelled node is marked 'train'"),
        (table(list("xyx"), t=[1, 1, 2]), {"time_column": "t"}, "needs 3 different times"),
        (table(list("xyx")), {"fractions": (0.5, 0.2, 0.2)}, "adding up to 1"),
        (table([0, 1, 2], x=[0, 1, 0]), {"label": ["x", "y"]}, "row 2, column 'y': '2' is not 0 or 1"),
        (table(list("xyx"))[["y"]], {}, "both the id and the label"),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(InputError, match=message):
        read_tables(frame, **{"label": "y", **options})


def test_a_word_in_another_case_is_the_same_class_and_a_short_code_is_not():
    clean = ["robotics", "AA", "Aa"] * 6
    typed = ["ROBOTICS", *clean[1:3], "ｒｏｂｏｔｉｃｓ", *clean[4:]]
    tables = read_tables(table(typed), label="y")
    assert fingerprint(tables) == fingerprint(read_tables(table(clean), label="y"))
    assert tables.labels.classes == ("AA", "Aa", "robotics")
    assert "ROBOTICS as robotics" in "".join(tables.notes)
