"""Integer keys for strings change no result."""

import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from tf_coalign.io.edges.id_lookup import IdLookup
from tf_coalign.io.splits import shuffled
from tf_coalign.io.text_keys import BLOCK_ROWS, text_keys

# Those of the second kind differ only in bytes that the keys skip.
TEXT = st.text("01aé ", max_size=12) | st.text("ab", max_size=2).map(lambda part: "x" * 9 + part + "x" * 40)


@settings(derandomize=True, deadline=None)
@given(st.lists(TEXT, min_size=1, unique=True), st.lists(TEXT))
def test_ids_are_found_as_in_a_dictionary(ids, others):
    lookup = IdLookup("nodes", "id", pd.Index(ids, dtype="str"), pa.chunked_array([ids]))
    rows = lookup.rows(pa.chunked_array([others, ids[::-1]], pa.string())[1:])
    assert rows.tolist() == [ids.index(cell) if cell in ids else -1 for cell in [*others, *ids[::-1]][1:]]


def test_an_id_is_not_found_by_its_key_alone():
    known, other = ("x" * 9 + letter + "x" * 40 for letter in "ab")
    lookup = IdLookup("nodes", "id", pd.Index([known]), pa.chunked_array([[known]]))
    assert lookup.rows(pa.chunked_array([[other, known]])).tolist() == [-1, 0]


def test_a_key_does_not_depend_on_the_other_cells():
    keys = text_keys(pa.chunked_array([["ab"] * (BLOCK_ROWS + 1) + ["a much longer cell", "ab"]]))
    assert len(set(np.delete(keys, -2))) == 1


def test_the_draw_hashes_ids_as_pandas_hashes_strings():
    ids = np.array(["7", "é", "", "a long id of several words"], object)
    expected = pd.util.hash_array(ids, hash_key=f"{3:016x}", categorize=False)
    np.testing.assert_array_equal(shuffled(pd.Index(ids), 3), expected)
