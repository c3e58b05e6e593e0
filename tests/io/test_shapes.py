"""Flat tables, edges alone, labels files, and typed tables. All data is synthetic."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tf_coalign.errors import InputError
from tf_coalign.io.new_data.read import Schema, read_new, read_newer
from tf_coalign.io.node_ids import unique_rows
from tf_coalign.io.raw_table import RawTable
from tf_coalign.io.read import read_tables
from tf_coalign.io.shapes.link_cells import LinkCells
from tf_coalign.io.storage import fingerprint
from tf_coalign.io.summary import findings
from tf_coalign.io.tables import Column

ROWS = 24
Y = list("xy") * (ROWS // 2)
NODES = pd.DataFrame({"id": [f"n{row}" for row in range(ROWS)], "size": np.arange(ROWS) / 7, "y": Y})
RING = pd.DataFrame({"source": NODES["id"], "target": np.roll(NODES["id"], -1)})


def cycle(*values):
    return [values[row % len(values)] for row in range(ROWS)]


def sizes(tables):
    return {name: len(table) for name, table in tables.nodes.items()}


def pairs(tables):
    return {
        r.key: set(
            zip(
                tables.nodes[r.source_type].ids[r.source],
                tables.nodes[r.target_type].ids[r.target],
                strict=True,
            )
        )
        for r in tables.relations
    }


def labelled(tables):
    ids = np.concatenate([table.ids for table in tables.nodes.values()])
    rows, classes = tables.labels.matrix.nonzero()
    return {ids[row]: tables.labels.classes[k] for row, k in zip(rows, classes, strict=True)}


@pytest.mark.parametrize(
    "first",
    [
        [f"a few words on {row}" for row in range(ROWS)],
        cycle("red", "green", "blue"),
        np.linspace(0.05, 9.3, ROWS),
        pd.date_range("2024-01-01", periods=ROWS).astype(str),
    ],
)
@pytest.mark.parametrize("edges", [None, [[0, 1], [5, 6]]])
def test_a_first_column_that_holds_no_ids_is_a_feature(first, edges):
    tables = read_tables(pd.DataFrame({"first": first, "size": NODES["size"], "y": Y}), edges, label="y")
    assert list(tables.nodes["node"].ids) == [str(row) for row in range(ROWS)]
    assert "first" in tables.nodes["node"].columns


@given(st.lists(st.text("ab0é", min_size=1, max_size=20), min_size=1), st.integers(0, 3))
def test_each_id_is_one_node(ids, repeated):
    ids += ids[:repeated]
    sheet = RawTable("ids", {"id": pa.chunked_array([["skipped", *ids]])[1:]})
    assert list(unique_rows(sheet, "id", [])[1]) == list(dict.fromkeys(ids))


def test_names_are_ids_if_edges_use_them():
    names = [f"Ann Lee {row}" for row in range(ROWS)]
    tables = read_tables(
        pd.DataFrame({"name": names, "y": Y}), [names[:2], names[2:4], names[4:6]], label="y"
    )
    assert list(tables.nodes["node"].ids) == names


def test_a_column_that_matches_every_edge_is_named():
    nodes = NODES.assign(id=range(1000, 1000 + ROWS), short=NODES["id"])
    for drop in (False, True):
        with pytest.raises(InputError, match=r"'short' matches every edge.*--id-column short"):
            read_tables(nodes, RING, label="y", drop_unknown_edges=drop)


@pytest.mark.parametrize(
    "cells",
    [
        ["a|b", "b", "c | a", ""],
        ["a; b", "b", "c;a", "NA"],
        ["a, b", "b", "c,a", None],
        ['["a", "b"]', '["b"]', '["c","a"]', "[]"],
        ["['a' 'b']", "['b']", "['c' 'a']", "[]"],
        ["{a,b}", "{b}", "{c,a}", "{}"],
        [["a", "b"], ["b"], ["c", "a"], []],
    ],
)
def test_a_linked_cell_may_hold_a_list(cells):
    tables = read_tables(NODES[:4].assign(tags=cells), label="y", link="tags")
    assert pairs(tables) == {
        "node:tags:tags": {("n0", "a"), ("n0", "b"), ("n1", "b"), ("n2", "c"), ("n2", "a")}
    }


@pytest.mark.parametrize("cells", [["Lee, Ann", "Roy, Bo", "Acme, Inc.", "Acme"], ["a|b", "c", "d=1", "NO"]])
def test_a_name_with_a_mark_stays_whole(cells):
    assert set(read_tables(NODES[:4].assign(who=cells), label="y", link="who").nodes["who"].ids) == set(cells)


@given(st.lists(st.lists(st.sampled_from(["p", "q=1", "5%", "r s", "é"]), max_size=4), min_size=1))
def test_joined_lists_come_apart_again(lists):
    lists = [["p", "é"], ["é", "p"], *lists]
    for join in ("|".join, "; ".join, repr):
        text = pd.Series([join(values) for values in lists])
        values = LinkCells.infer("cells", text).values(text)
        assert list(values.items()) == [(row, value) for row, own in enumerate(lists) for value in own]


def test_columns_given_together_share_a_type():
    games = NODES.drop(columns="id").assign(home=cycle(1, 2, 3), away=cycle(2.0, 4.0, None))
    tables = read_tables(games, label="y", link="home,away=team")
    assert sizes(tables) == {"node": ROWS, "team": 4}
    assert {key: len(edges) for key, edges in pairs(tables).items()} == {
        "node:home:team": 24,
        "node:away:team": 16,
    }
    assert tables.nodes["node"].columns["home"].kind == "category"
    assert fingerprint(read_newer(tables, games)) == fingerprint(tables)
    assert read_new(Schema.of(tables), games[:2]).links["node:away:team"].tolist() == ["2", "4"]


@pytest.mark.parametrize(
    ("column", "ids"), [("shop_id", [1, 2, 3]), ("seller", [1, 2, 3]), ("seller", list("pqr"))]
)
def test_a_foreign_key(column, ids):
    nodes = {
        "sale": NODES.assign(**{column: cycle(*ids[:2])}),
        "shop": pd.DataFrame({"id": ids, "area": 1.5}),
    }
    tables = read_tables(nodes, label="y", link=column)
    assert (sizes(tables), list(pairs(tables))) == ({"sale": ROWS, "shop": 3}, [f"sale:{column}:shop"])


def test_small_numbers_are_no_foreign_key_into_their_own_table_unless_asked():
    nodes = NODES.assign(id=range(ROWS), boss=cycle(1, 2, 3))
    assert sizes(read_tables(nodes, label="y", link="boss")) == {"node": ROWS, "boss": 3}
    assert list(pairs(read_tables(nodes, label="y", link="boss=node"))) == ["node:boss:node"]
    assert list(pairs(read_tables(NODES.assign(boss=cycle("n1", "n2")), label="y", link="boss"))) == [
        "node:boss:node"
    ]


def test_the_label_cannot_be_a_link():
    with pytest.raises(InputError, match="it is the label"):
        read_tables(NODES, label="y", link="Y")


def test_a_series_of_labels_is_joined_by_its_index():
    tables = read_tables(NODES.drop(columns="y"), labels=NODES.set_index("id")["y"][::-1])
    assert labelled(tables) == dict(zip(NODES["id"], Y, strict=True))


def test_a_foreign_key_to_an_unlisted_node_is_refused():
    nodes = {"sale": NODES.assign(shop=cycle("p", "z")), "shop": pd.DataFrame({"id": ["p"]})}
    with pytest.raises(InputError, match="row 1, column 'shop': 'z' is not an id"):
        read_tables(nodes, label="y", link="shop")


def test_edges_alone_with_a_split_in_the_labels():
    known = pd.DataFrame({"who": ["n3", "n4", "n9", "n2", "far"], "y": list("xyxyx")})
    known["part"] = ["train", "train", "val", "test", "test"]
    tables = read_tables(edges=RING, labels=known, label="y", split_column="part")
    assert sizes(tables) == {"node": ROWS + 1}
    assert labelled(tables) == dict(zip(known["who"], known["y"], strict=True))
    assert set(tables.nodes["node"].ids[tables.labels.nodes("test")]) == {"n2", "far"}
    shuffled = read_tables(edges=RING[::-1], labels=known[::-1], label="y", split_column="part")
    assert fingerprint(shuffled) == fingerprint(read_newer(tables, None, RING)) == fingerprint(tables)


@pytest.mark.parametrize(
    "form", ["by id", "by id, no header", "one column", "one column, no header", "array"]
)
def test_a_labels_file_gives_what_a_label_column_does(write, form):
    table = NODES[["id", "y"]][::-1] if "id" in form else NODES[["y"]]
    labels = write(
        "y.csv",
        table.to_csv(index=False, header="no header" not in form).replace("y", "kind", "no" not in form),
    )
    tables = read_tables(NODES.drop(columns="y"), RING, labels=np.array(Y) if form == "array" else labels)
    assert fingerprint(tables) == fingerprint(read_tables(NODES, RING, label="y"))


def test_a_matrix_of_labels_in_row_order(write):
    labels = write("y.csv", "1,0,1\n0,1,0\n1,1,0\n" * 8)
    tables = read_tables(NODES.drop(columns="y"), labels=labels)
    assert (tables.labels.task.name, tables.labels.classes) == ("multilabel", ("0", "1", "2"))
    assert tables.labels.matrix[:3].toarray().tolist() == [[1, 0, 1], [0, 1, 0], [1, 1, 0]]


def test_newer_tables_take_a_newer_labels_file():
    old = read_tables(edges=RING, labels=NODES[["id", "y"]][:12])
    newer = read_newer(old, None, RING, labels=NODES[["id", "y"]])
    assert labelled(newer) == dict(zip(NODES["id"], Y, strict=True))


def test_the_node_tables_copy_of_the_label_is_no_feature():
    tables = read_tables(NODES.assign(y=cycle("p", "q", "r")), labels=NODES[["id", "y"]], label="y")
    assert (list(tables.nodes["node"].columns), tables.labels.classes) == (["size"], ("x", "y"))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (NODES[["y"]][1:], "its 23 rows must be those of one node table"),
        (NODES, "say which column to predict"),
        (NODES[["id", "y"]].assign(id=range(ROWS)), "none of its ids"),
        (pd.DataFrame({"id": ["n1", "n1"], "y": ["x", "y"]}), "two rows have the id"),
    ],
)
def test_labels_that_do_not_fit(labels, message):
    with pytest.raises(InputError, match=message):
        read_tables(NODES.drop(columns="y"), labels=labels)


def test_a_folder_of_splits(tmp_path):
    (tmp_path / "train.txt").write_text("\n".join(NODES["id"][:12]))
    NODES[["id"]][12:16].to_csv(tmp_path / "valid.csv.gz", index=False)
    np.save(tmp_path / "test.npy", np.array(NODES["id"][20:], "U"))
    tables = read_tables(NODES, label="y", splits=tmp_path)
    assert tables.labels.split.tolist() == [1] * 12 + [2] * 4 + [0] * 4 + [3] * 4
    for ids, message in [("n0\nn13", "in another split too"), ("n0\nzz", "'zz' is not the id")]:
        (tmp_path / "train.txt").write_text(ids)
        with pytest.raises(InputError, match=message):
            read_tables(NODES, label="y", splits=tmp_path)


@pytest.mark.parametrize("table", [False, True])
@pytest.mark.parametrize("rated", [False, True])
def test_a_join_table_keeps_equal_numbers_apart(table, rated):
    buys = pd.DataFrame({"user_id": range(ROWS), "product_id": cycle(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 99)})
    buys = buys.assign(stars=cycle(1, 5, 2)) if rated else buys
    users = pd.DataFrame({"user_id": range(ROWS), "y": Y})
    tables = read_tables({"user": users}, buys, label="y") if table else read_tables(edges=buys, labels=users)
    assert (sizes(tables), tables.labels.types) == ({"user": ROWS, "product": 12}, ("user",))
    named = read_tables(edges={"user:buys:product": buys[["product_id", "user_id"]]}, labels=users)
    assert pairs(named)["user:buys:product"] == pairs(tables)["user:edge:product"]


def test_ends_that_may_or_may_not_be_one_type():
    edges, labels = (
        pd.DataFrame({"user": range(ROWS), "item": cycle(1, 2, 3)}),
        pd.DataFrame({"id": range(ROWS), "y": Y}),
    )
    with pytest.raises(InputError, match="--edges user:edge:item=FILE"):
        read_tables(edges=edges, labels=labels)
    assert sizes(read_tables(edges=edges.set_axis(["payer", "payee"], axis=1), labels=labels)) == {
        "node": ROWS
    }


def test_numbers_of_one_range_are_not_taken_for_two_types():
    papers = pd.DataFrame({"paper_id": range(ROWS), "y": Y})
    edges = pd.DataFrame({"paper_id": range(ROWS), "reference_id": np.roll(range(ROWS), 1)})
    tables = read_tables(papers, edges, label="y")
    assert sizes(tables) == {"node": ROWS} and "--edges node:edge:reference=FILE" in " ".join(tables.notes)
    with pytest.raises(InputError, match="may or may not be the same nodes"):
        read_tables(edges=edges, labels=papers)


def test_a_type_under_two_names_is_refused():
    with pytest.raises(InputError, match="--nodes paper=FILE"):
        read_tables(NODES, {"paper:cites:paper": RING}, label="y")


@pytest.mark.parametrize(("column", "option"), [("relation", None), (":TYPE", None), ("kind", "kind")])
def test_a_relation_column(column, option):
    edges = RING.assign(**{column: cycle("cites", "Likes", "Cites ", "Likes", "cites", "Likes"), "km": 2})
    tables = read_tables(
        NODES, edges, label="y", relation_column=option, directed=["likes"], weight_column="cites.km"
    )
    assert [(r.key, len(r.source), r.directed, r.weight[0]) for r in tables.relations] == [
        ("node:cites:node", 12, False, 2),
        ("node:Likes:node", 12, True, 1),
    ]
    assert fingerprint(read_newer(tables, NODES, edges[::-1])) == fingerprint(tables)
    later = pd.DataFrame({"source": "new", "target": ["n1", "n2"], column: ["LIKES", "hates"], "km": 2})
    new = read_new(Schema.of(tables), NODES[:1].assign(id="new"), later)
    assert {key: list(frame["target"]) for key, frame in new.edges.items()} == {
        "node:cites:node": [],
        "node:Likes:node": ["n1"],
    }
    assert "'hates'" in " ".join(new.notes)


def test_rare_relations_are_pooled():
    names = ["http://x.org/a"] * 300 + ["http://x.org/b"] * 200 + [f"rare{k}" for k in range(20)]
    edges = RING.sample(len(names), replace=True, random_state=0).assign(predicate=names)
    assert [r.name for r in read_tables(NODES, edges, label="y").relations] == ["a", "b", "other"]
    assert len(read_tables(NODES, edges, label="y", relation_column="").relations) == 1


def test_a_type_column():
    authors = pd.DataFrame({"id": ["a0", "a1"], "age": [30.5, 41.5]})
    writes = pd.DataFrame({"source": cycle("a0", "a1"), "target": NODES["id"]})
    nodes, edges = (
        pd.concat([NODES.assign(type="paper"), authors.assign(type="author")]),
        pd.concat([RING, writes]),
    )
    tables = read_tables(nodes, edges, label="y", type_column="type")
    apart = {"paper:edge:paper": RING, "author:edge:paper": writes}
    assert fingerprint(tables) == fingerprint(
        read_tables({"paper": NODES, "author": authors}, apart, label="y")
    )
    assert fingerprint(read_newer(tables, nodes, edges)) == fingerprint(tables)
    new = read_new(
        Schema.of(tables),
        nodes[:1].assign(id="new"),
        [["new", "n1"], ["a1", "new"], ["n2", "new"]],
        knows=lambda node_type, ids: pd.Index(ids).isin(NODES["id"]) & (node_type == "paper"),
    )
    assert [list(frame["source"]) for frame in new.edges.values()] == [["new", "n2"], ["a1"]]
    with pytest.raises(InputError, match="'n0' is an id of the types 'paper', 'author'"):
        read_tables(nodes.replace("a0", "n0"), RING, label="y", type_column="type")


@pytest.mark.parametrize("forms", [("NFC", "NFD", "NFD"), ("NFD", "NFC", "NFD"), (None, "NFD", "NFC")])
def test_ids_match_however_their_accents_are_composed(forms):
    def spelled(ids, form):
        return ids.str.replace("n", "é").str.normalize(form)

    nodes = forms[0] and pd.DataFrame({"id": spelled(NODES["id"], forms[0])})
    edges = RING.assign(source=spelled(RING["source"], forms[1]), target=spelled(RING["target"], "NFC"))
    tables = read_tables(nodes, edges, labels=pd.DataFrame({"id": spelled(NODES["id"], forms[2]), "y": Y}))
    assert (tables.node_count, len(tables.relations[0].source), len(labelled(tables))) == (ROWS,) * 3


@pytest.mark.parametrize(("last", "count"), [("Total,,78", 12), ("Total,a,5", 13), ("Totem,a,78", 13)])
def test_a_last_row_that_sums_the_others_is_no_node(write, last, count):
    rows = [f"n{k},{'ab'[k % 2]},{k}" for k in range(1, 13)]
    tables = read_tables(write("nodes.csv", "\n".join(["id,y,sales", *rows, last])), label="y")
    assert tables.node_count == count
    assert any("sums the others" in note for note in tables.notes) == (count == 12)


def test_findings_name_a_kind_without_its_option():
    tables = read_tables(pd.DataFrame({"id": ["a", "b"]}), needs_label=False)
    tables.nodes["node"].columns["title"] = Column("sentence:some/model", pd.Series(["one", "two"]))
    assert findings(tables)["columns"] == {"title": "sentence"}
