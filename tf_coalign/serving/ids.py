"""From id strings to stored rows, in TensorFlow ops. No string makes a request fail."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_coalign.encoders.unicode import STRINGS, decompose
from tf_coalign.encoders.vocabulary import END, OUTER_SPACES, fingerprint, look_up
from tf_coalign.errors import ServingError
from tf_coalign.io.raw_table import WHOLE_FLOAT
from tf_coalign.ops.sparse_adjacency import SparseAdjacency
from tf_coalign.serving.index import host_variable
from tf_coalign.serving.neighbour_lists import DELIMITER, ESCAPES, NUMBER, WEIGHT_SIGN

_WEIGHTED = rf"(?s)^(.*){WEIGHT_SIGN}\s*{NUMBER}\s*$"

type Index = tuple[tf.Variable, tf.Variable]


class IdTable:
    """The ids of one node type, by fingerprint. Another spelling finds an id if it fits only that one."""

    def __init__(self, ids: pd.Index) -> None:
        self.size, typed = len(ids), pd.Series(ids)
        self._exact = self._decomposed = _index(typed)
        if (decomposed := typed.str.normalize("NFD")).ne(typed).any():
            self._decomposed = _index(decomposed.drop_duplicates(keep=False))
        self._bare = self._decomposed
        if (bare := decomposed.str.strip()).ne(decomposed).any():
            self._bare = _index(bare.drop_duplicates(keep=False))

    def rows(self, ids: tf.Tensor) -> tf.Tensor:
        """Each id's row within its type, or -1. Composed and decomposed accents find each other."""
        return self._exact_or(ids, lambda: _find(self._decomposed, decompose(ids)))

    def _neighbour_rows(self, ids: tf.Tensor) -> tf.Tensor:
        """Like `rows`, but an unknown id is tried without outer spaces and a float's ".0", as in training."""

        def respelled() -> tf.Tensor:
            text = tf.strings.regex_replace(decompose(ids), OUTER_SPACES, "")
            bare = _find(self._bare, text)
            return tf.where(
                bare < 0, _find(self._bare, tf.strings.regex_replace(text, WHOLE_FLOAT, r"\1")), bare
            )

        return self._exact_or(ids, respelled)

    def _exact_or(self, ids: tf.Tensor, respelled: Callable[[], tf.Tensor]) -> tf.Tensor:
        """A batch of ids that are all spelled as in training takes one lookup."""
        rows = _find(self._exact, ids)
        return tf.cond(tf.reduce_any(rows < 0), lambda: tf.where(rows < 0, respelled(), rows), lambda: rows)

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
        weight = tf.cond(
            tf.reduce_any(weighted),
            lambda: tf.where(
                weighted, _weights(tf.where(weighted, entries, f"{WEIGHT_SIGN}1")), usual_weight
            ),
            lambda: tf.fill(tf.shape(entries), np.float32(usual_weight)),
        )
        ids = tf.strings.regex_replace(entries, _WEIGHTED, r"\1")
        for character, escaped in reversed(ESCAPES.items()):
            ids = tf.strings.regex_replace(ids, escaped, character)
        source = tf.cast(self._neighbour_rows(ids), tf.int64)
        kept = tf.where(source >= 0)[:, 0]
        pairs, slot = tf.unique(tf.gather(owner * self.size + source, kept))
        links = SparseAdjacency(
            source=tf.cast(pairs % self.size, tf.int32),
            target=tf.cast(pairs // self.size, tf.int32),
            weight=tf.math.unsorted_segment_max(tf.gather(weight, kept), slot, tf.size(pairs)),
            targets=count,
        )
        return links, tf.math.unsorted_segment_sum(tf.cast(source < 0, tf.int32), owner, count)


@tf.function(input_signature=[STRINGS], autograph=False)
def _weights(entries: tf.Tensor) -> tf.Tensor:
    """The weight of each `ID=WEIGHT`. TensorFlow's parser may fail on a long number, so it sees 17 digits."""

    def rewritten(rewrite: str) -> tf.Tensor:
        return tf.strings.regex_replace(entries, _WEIGHTED, rewrite)

    digits, exponent = tf.strings.regex_replace(rewritten(r"\2\3\4"), "^0+", ""), rewritten(r"\5")
    mantissa = tf.strings.to_number("0." + tf.strings.substr(digits + "0", 0, 17), tf.float64)
    power = tf.cast(tf.strings.length(digits) - tf.strings.length(rewritten(r"\3\4")), tf.float64)
    power += tf.strings.to_number(tf.where(exponent == "", "0", exponent), tf.float64)
    weights = mantissa * 10.0 ** tf.minimum(power, 300)
    return tf.cast(tf.minimum(weights, np.finfo(np.float32).max.item()), tf.float32)


def _index(ids: pd.Series) -> Index:
    """The sorted fingerprints, and the row of each, which `ids` has as its index."""
    keys = fingerprint(tf.constant(ids.to_numpy(object), tf.string)).numpy()
    if len(alike := ids[pd.Index(keys).duplicated(keep=False)]):
        raise ServingError(f"The ids {alike.tolist()} have the same 63-bit fingerprint. Rename one.")
    order = np.argsort(keys)
    return host_variable(np.append(keys[order], END)), host_variable(
        np.append(ids.index[order], -1), tf.int32
    )


def _find(index: Index, ids: tf.Tensor) -> tf.Tensor:
    keys, rows = index
    return tf.gather(rows, look_up(keys, ids))
