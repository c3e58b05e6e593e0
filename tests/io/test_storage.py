"""Tables and CSV files that are written, and read back."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tf_coalign.errors import InputError
from tf_coalign.io.output import write_csv
from tf_coalign.io.read import read_tables
from tf_coalign.io.storage import fingerprint, load_tables, save_tables


@pytest.fixture
def tables():
    frame = pd.DataFrame(
        {
            "id": ["007", "NA", "é", "7"],
            "../t": ["a b", "", "c d", "e"],
            "n": [1, None, 3, 4],
            "v": list(np.eye(4, 9)),
            "y": list("xyxy"),
        }
    )
    return read_tables({"../up": frame}, [["007", "7"]], label="y")


def test_tables_round_trip(tables, tmp_path):
    save_tables(tables, tmp_path / "saved")
    loaded = load_tables(tmp_path / "saved")
    assert [path.name for path in tmp_path.iterdir()] == ["saved"]
    assert (fingerprint(loaded), loaded.notes, loaded.layout) == (
        fingerprint(tables),
        tables.notes,
        tables.layout,
    )
    nodes = loaded.nodes["../up"]
    pd.testing.assert_index_equal(nodes.ids, tables.nodes["../up"].ids)
    assert list(nodes.columns["../t"].values) == ["a b", "", "c d", "e"]
    np.testing.assert_array_equal(nodes.columns["v"].values.toarray(), np.eye(4, 9))


def test_any_damaged_file_is_refused(tables, tmp_path):
    save_tables(tables, tmp_path)
    for path in tmp_path.iterdir():
        whole = path.read_bytes()
        for damaged in (whole[: len(whole) // 2], whole[:-1] + bytes([whole[-1] ^ 1])):
            path.write_bytes(damaged)
            if path.suffix != ".npz" or len(damaged) < len(whole):  # A zip's last byte is not content.
                with pytest.raises(InputError, match="damaged"):
                    load_tables(tmp_path)
        path.write_bytes(whole)
    manifest = tmp_path / "tables.json"
    manifest.write_text(manifest.read_text().replace('"format": 2', '"format": 99'))
    with pytest.raises(InputError, match="format 99"):
        load_tables(tmp_path)


def test_the_fingerprint_follows_content_only(tables):
    assert fingerprint(replace(tables, notes=("Other.",))) == fingerprint(tables)
    assert fingerprint(replace(tables, relations=())) != fingerprint(tables)
    moved = replace(tables.nodes["../up"], ids=pd.Index(["00", "7NA", "é", "7"]))
    assert fingerprint(replace(tables, nodes={"../up": moved})) != fingerprint(tables)


def test_only_formulas_are_escaped(tmp_path):
    ids = ["-5", "=x", "'=x", "007", "@a", "-2+3", "it's", "a,b"]
    write_csv(pd.DataFrame({"id": ids, "=p": np.float32(-0.1)}), tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines == ["id,'=p"] + [
        f"{cell},-0.1" for cell in ["-5", "'=x", "''=x", "007", "'@a", "'-2+3", "it's", '"a,b"']
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


@given(
    st.lists(
        st.text("'=-+@5x ,;\"\t\n\r", min_size=1, max_size=4).filter(str.strip),
        min_size=3,
        max_size=8,
        unique=True,
    )
)
@example(["-5", "=x", "'=x", "007", "'-5"])
@example([" a", "a", "b "])
@example(["5", "=", "\r5"])
def test_written_ids_are_read_back(tmp_path, ids):
    write_csv(pd.DataFrame({"id": ids, "label": np.resize(["-x", "=y"], len(ids))}), tmp_path / "n.csv")
    write_csv(pd.DataFrame({"source": ids[0], "target": ids[1:]}), tmp_path / "e.csv")
    tables = read_tables(tmp_path / "n.csv", tmp_path / "e.csv", label="label")
    assert (list(tables.nodes["node"].ids), tables.labels.classes) == (ids, ("-x", "=y"))
    assert tables.relations[0].target.tolist() == list(range(1, len(ids)))
