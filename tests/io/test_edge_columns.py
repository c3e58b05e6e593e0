"""Edge columns as summaries on the nodes. All data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tf_coalign.errors import InputError
from tf_coalign.io.new_data.read import Schema, read_new, read_newer
from tf_coalign.io.read import read_tables
from tf_coalign.io.storage import fingerprint

NODES = pd.DataFrame({"id": [f"n{row}" for row in range(80)], "y": ["ok", "bad"] * 40})


def payments(seed=0, rows=400):
    random = np.random.default_rng(seed)
    source, target = random.choice(NODES["id"], (2, rows))
    return pd.DataFrame(
        {
            "source": source,
            "target": target,
            "amount": np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 9999, rows), "h"),
            "channel": random.choice(["Web", "web", "shop"], rows),
        }
    )


def features(table):
    return pd.DataFrame({name: column.values for name, column in table.columns.items()}, table.ids)


@settings(max_examples=5, deadline=None)
@given(st.integers(0, 99), st.integers(40, 200))
def test_summaries_equal_those_of_pandas(seed, rows):
    edges = payments(seed, rows)
    found = features(read_tables(NODES, edges, label="y").nodes["node"])
    edges = edges.assign(
        day=(edges["day"] - pd.Timestamp(0)) / pd.Timedelta(days=1), web=edges["channel"] != "shop"
    )
    for direction, end in (("out", "source"), ("in", "target")):
        groups = edges.groupby(end)
        expected = {f"amount.{name}": groups["amount"].agg(name) for name in ("mean", "min", "max", "sum")}
        expected |= {"count": groups.size(), "channel.web": groups["web"].mean()}
        expected |= {"day.first": groups["day"].min(), "day.span": groups["day"].agg(np.ptp)}
        for name, values in expected.items():
            values = values.reindex(NODES["id"], fill_value=0 if name in ("count", "amount.sum") else np.nan)
            np.testing.assert_allclose(found[f"edge.{direction}.{name}"], values, atol=1e-9)


def test_later_files_get_the_same_summaries():
    edges = payments()
    tables = read_tables(edges=edges, labels=NODES)
    assert fingerprint(read_newer(tables, None, edges)) == fingerprint(tables)
    own = edges[(edges["source"] == "n7") | (edges["target"] == "n7")].replace("n7", "new")
    schema = Schema.from_json(Schema.of(tables).to_json())
    new = read_new(schema, None, own, knows=lambda _, ids: pd.Index(ids).isin(NODES["id"]))
    assert list(new.nodes["node"].ids) == ["new"]
    np.testing.assert_allclose(
        features(new.nodes["node"]).loc["new"], features(tables.nodes["node"]).loc["n7"]
    )
    alone = features(read_new(schema, pd.DataFrame({"id": ["new"]})).nodes["node"]).loc["new"]
    assert alone["edge.in.count"] == 0 and np.isnan(alone["edge.in.amount.mean"])
    with pytest.raises(InputError, match="no column 'amount'"):
        read_new(schema, pd.DataFrame({"id": ["new"]}), own.drop(columns="amount"))


@pytest.mark.parametrize("weighted", [False, True])
def test_a_plain_list_has_no_summaries_unless_its_edges_repeat(weighted):
    plain = payments()[["source", "target"]].drop_duplicates()
    plain = plain.assign(weight=np.arange(len(plain)) + 1) if weighted else plain
    back = plain.rename(columns={"source": "target", "target": "source"})
    for edges in (
        plain,
        pd.concat([plain, plain]),
        pd.concat([plain, plain[:3]]),
        pd.concat([plain, back]).drop_duplicates(["source", "target"]),
    ):
        assert not read_tables(NODES, edges, label="y").nodes["node"].columns
    tables = read_tables(NODES, pd.concat([plain, plain[:100]]), label="y")
    assert tables.nodes["node"].columns["edge.out.count"].values.sum() == len(plain) + 100
    assert len(tables.relations[0].source) == len(read_tables(NODES, plain, label="y").relations[0].source)


@pytest.mark.parametrize(
    "column",
    [
        lambda edges, y: y[edges["source"]].to_numpy(),
        lambda edges, y: y[edges["target"]].map({"ok": "fine", "bad": "alert"}).to_numpy(),
        lambda edges, y: (y[edges["target"]] == "bad").to_numpy(int),
        lambda edges, y: ((y[edges["source"]] == "bad").to_numpy() & ~edges["source"].duplicated()).astype(
            int
        ),
        lambda edges, y: np.resize(["train", "val", "test"], len(edges)),
        lambda edges, y: [f"tx{row:05}" for row in range(len(edges))],
        lambda edges, y: np.arange(len(edges)),
    ],
    ids=["label", "label renamed", "label as a flag", "flag on one row", "split", "code", "row number"],
)
def test_labels_splits_and_ids_on_edges_are_left_out(column):
    edges = payments(rows=800)[["source", "target", "amount"]]
    edges["extra"] = column(edges, NODES.set_index("id")["y"])
    tables = read_tables(NODES, edges, label="y")
    assert {name.split(".")[2] for name in tables.nodes["node"].columns} == {"count", "amount"}
    assert "'extra'" in " ".join(tables.notes)


def test_edge_columns_by_option():
    edges = payments().assign(code=np.resize([10, 20], 400))
    tables = read_tables(
        NODES, edges, label="y", drop=["edge.amount", "day", "channel"], kinds={"code": "category"}
    )
    assert list(tables.nodes["node"].columns)[:3] == [
        "edge.out.count",
        "edge.out.code.10",
        "edge.out.code.20",
    ]
    with pytest.raises(InputError, match="no column 'amont' for --drop"):
        read_tables(NODES, edges, label="y", drop="amont")
