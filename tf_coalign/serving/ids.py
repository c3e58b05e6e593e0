"""From id strings to stored rows, in TensorFlow ops. No string makes a request fail."""

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_coalign.encoders.vocabulary import END, fingerprint, look_up
from tf_coalign.errors import ServingError
from tf_coalign.io.raw_table import WHOLE_FLOAT
from tf_coalign.ops.sparse_adjacency import SparseAdjacency
from tf_coalign.serving.index import host_variable
from tf_coalign.serving.neighbour_lists import DELIMITER, ESCAPES, NUMBER, WEIGHT_SIGN

_WEIGHTED = f"(?s)^(.*){WEIGHT_SIGN}({NUMBER})$"
_OUTER_SPACES = r"^[\s\pZ]+|[\s\pZ]+$"


class IdTable:
    """The ids of one node type, by fingerprint."""

    def __init__(self, ids: pd.Index) -> None:
        self.size, typed = len(ids), pd.Series(ids)
        self._exact = self._bare = _index(typed)
        if (bare := typed.str.strip()).ne(typed).any():
            self._bare = _index(bare.drop_duplicates(keep=False))

    def rows(self, ids: tf.Tensor) -> tf.Tensor:
        """Each id's row within its type, or -1."""
        return _find(self._exact, ids)

    def _rows_of_ends(self, ids: tf.Tensor) -> tf.Tensor:
        """Like `rows`, but an unknown id is tried without outer spaces and a float's ".0", as in training."""
        rows = self.rows(ids)
        lost = tf.where(rows < 0)
        text = tf.strings.regex_replace(tf.gather_nd(ids, lost), _OUTER_SPACES, "")
        bare, whole = (
            _find(self._bare, t) for t in (text, tf.strings.regex_replace(text, WHOLE_FLOAT, r"\1"))
        )
        return tf.tensor_scatter_nd_update(rows, lost, tf.where(bare < 0, whole, bare))

    def links(self, lists: tf.Tensor, usual_weight: float) -> tuple[SparseAdjacency, tf.Tensor]:
        """Reads one list of neighbours for each instance. A repeated neighbour keeps its highest weight.

        Args:
            usual_weight: That of an entry without one.

        Returns:
            The edges from the known neighbours, and how many of each instance's entries are unknown.
        """
        cells, entries, _ = tf.raw_ops.StringSplit(input=lists, delimiter=DELIMITER, skip_empty=True)
        owner, count = cells[:, 0], tf.size(lists)
        weighted = tf.strings.regex_full_match(entries, _WEIGHTED)
        numbers = tf.where(weighted, tf.strings.regex_replace(entries, _WEIGHTED, r"\2"), "1")
        weight = tf.cast(tf.strings.to_number(numbers, tf.float64), tf.float32)
        weight = tf.where(weighted, weight, usual_weight)
        ids = tf.strings.regex_replace(entries, _WEIGHTED, r"\1")
        for character, escaped in reversed(ESCAPES.items()):
            ids = tf.strings.regex_replace(ids, escaped, character)
        source = tf.cast(self._rows_of_ends(ids), tf.int64)
        kept = tf.where(source >= 0)[:, 0]
        pairs, slot = tf.unique(tf.gather(owner * self.size + source, kept))
        links = SparseAdjacency(
            source=tf.cast(pairs % self.size, tf.int32),
            owner=tf.cast(pairs // self.size, tf.int32),
            weight=tf.math.unsorted_segment_max(tf.gather(weight, kept), slot, tf.size(pairs)),
            targets=count,
        )
        return links, tf.math.unsorted_segment_sum(tf.cast(source < 0, tf.int32), owner, count)


def _index(ids: pd.Series) -> tuple[tf.Variable, tf.Variable]:
    """The sorted fingerprints, and the row of each, which `ids` has as its index."""
    keys = fingerprint(tf.constant(ids.to_numpy(object), tf.string)).numpy()
    if len(alike := ids[pd.Index(keys).duplicated(keep=False)]):
        raise ServingError(f"The ids {alike.tolist()} have the same 63-bit fingerprint. Rename one.")
    order = np.argsort(keys)
    return host_variable(np.append(keys[order], END)), host_variable(
        np.append(ids.index[order], -1), tf.int32
    )


def _find(index: tuple[tf.Variable, tf.Variable], ids: tf.Tensor) -> tf.Tensor:
    keys, rows = index
    return tf.gather(rows, look_up(keys, ids))
