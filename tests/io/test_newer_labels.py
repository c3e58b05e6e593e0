"""New and corrected labels in a newer copy of the tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tf_coalign.io.new_data.read import read_newer
from tf_coalign.io.read import read_tables

OLD, ALL = 60, 100
ROWS = np.arange(ALL)
LABELS = {
    "classification": np.array(["cat", "dog", "emu"])[ROWS % 3],
    "multilabel": np.array(["cat", "dog", "cat|new", "dog|new"])[ROWS % 4],
    "regression": ROWS * 1.5 - 7,
}


def table(label=LABELS["classification"], **columns):
    size = np.random.default_rng(0).normal(size=ALL)
    return pd.DataFrame({"id": [f"n{row}" for row in ROWS], "size": size, "y": label, **columns})


def spelled(labels):
    return labels.task.spell(labels.matrix, labels.unseen)


def as_format_1(tables):
    return replace(tables, layout={key: value for key, value in tables.layout.items() if key != "labels"})


@pytest.mark.parametrize("stored", [lambda tables: tables, as_format_1])
@pytest.mark.parametrize("task", LABELS)
def test_labels_are_taken_and_old_nodes_keep_their_split(task, stored):
    frame = table(LABELS[task])
    old = stored(read_tables(frame[:OLD], label="y"))
    frame.loc[0, "y"] = frame.loc[1, "y"]
    newer = read_newer(old, frame[::-1])
    assert spelled(newer.labels)[::-1] == spelled(read_tables(frame, label="y").labels)
    split = newer.labels.split[::-1]
    np.testing.assert_array_equal(split[:OLD], old.labels.split)
    np.testing.assert_allclose(np.bincount(split[OLD:]), [0, 24, 8, 8], atol=2)
    assert "labels added: 40; corrected: 1." in " ".join(newer.notes)

    unused = read_newer(old, frame, use_labels=False)
    assert spelled(unused.labels) == spelled(old.labels) + [""] * 40
    assert not unused.labels.split[OLD:].any()
    assert "not used, as nothing is trained: 41." in " ".join(unused.notes)
    assert spelled(read_newer(old, frame.drop(columns="y")).labels) == spelled(unused.labels)


def test_spellings_placeholders_and_classes_that_the_model_lacks():
    old = read_tables(table()[:OLD], label="y")
    frame = table(["", *LABELS["classification"][1:OLD], *["DOG"] * 37, "unknown", "ant", "ant"])
    newer = read_newer(old, frame)
    assert (newer.labels.classes, newer.labels.unseen) == (old.labels.classes, ("ant",))
    assert [spelled(newer.labels)[row] for row in (0, -4, -3, -1)] == ["cat", "dog", "", "ant"]
    assert "the model lacks, which it cannot predict: 'ant'" in " ".join(newer.notes)


@pytest.mark.parametrize("stored", [lambda tables: tables, as_format_1])
def test_new_nodes_take_their_split_from_the_column(stored):
    frame = table(part=["train", "train", "val", "test"] * 25)
    old = stored(read_tables(frame[:OLD], label="y", split_column="part"))
    frame.loc[[0, ALL - 1], "part"] = ["test", ""]
    assert read_newer(old, frame).labels.split.tolist() == [1, 1, 2, 3] * 24 + [1, 1, 2, 0]


def test_new_nodes_fall_into_the_periods_of_a_split_by_time():
    frame = table(year=[*(ROWS[:OLD] // 6), *[0, 6, 9, 30] * 10])
    old = read_tables(frame[:OLD], label="y", time_column="year")
    assert read_newer(old, frame).labels.split[OLD:].tolist() == [1, 2, 3, 3] * 10


def test_a_new_copy_of_a_node_joins_its_split():
    frame = table(
        LABELS["classification"][ROWS % OLD], title=[f"a long title, number {n}" for n in ROWS % OLD]
    )
    split = read_newer(read_tables(frame[:OLD], label="y"), frame).labels.split
    np.testing.assert_array_equal(split[OLD:], split[: ALL - OLD])


def test_labels_can_be_named_or_passed():
    old = as_format_1(read_tables(table(z=LABELS["classification"])[:OLD], label="y", drop="z"))
    frame = table(z=LABELS["classification"])
    assert "could each be the label" in " ".join(read_newer(old, frame).notes)
    for label in ("z", LABELS["classification"]):
        assert spelled(read_newer(old, frame, label=label).labels) == list(frame["y"])


def test_new_rows_of_zeros_are_labelled():
    frame = table(ROWS % 3 == 0, x=ROWS % 3 == 1)
    assert read_newer(read_tables(frame[:OLD], label=["x", "y"]), frame).labels.split.all()


def test_unreadable_labels_do_not_stop_an_export():
    old = read_tables(table(LABELS["regression"]), label="y")
    assert "could not be read" in " ".join(read_newer(old, table("soon"), use_labels=False).notes)


def test_a_node_keeps_its_label_and_split_when_its_accents_are_decomposed():
    frame = table().assign(id=[f"é{row}" for row in ROWS])
    old = read_tables(frame, label="y")
    newer = read_newer(old, frame.drop(columns="y").assign(id=frame["id"].str.normalize("NFD")))
    assert spelled(newer.labels) == spelled(old.labels)
    np.testing.assert_array_equal(newer.labels.split, old.labels.split)


def test_dropped_masks_bring_back_the_drawn_split():
    masks = {"train_mask": ROWS < 50, "test_mask": ROWS >= 50}
    dropped = read_tables(table(**masks), label="y", drop=list(masks))
    np.testing.assert_array_equal(dropped.labels.split, read_tables(table(), label="y").labels.split)
