"""Splits text in any script into tokens, and counts them."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.encoders.base import ColumnEncoder, sparse_rows
from tf_coalign.encoders.inputs import batches
from tf_coalign.encoders.unicode import decompose
from tf_coalign.encoders.vocabulary import choose, look_up
from tf_coalign.files import Arrays

MAX_WORDS = 50_000
TINY_CORPUS = 500  # with fewer texts than this, a word seen once is kept

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ーｰ\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Yi}"
_VOICING = r"[\x{3099}\x{309A}]?"  # decomposed, these marks follow their kana, and stay with it
# RE2 has no look-ahead, so overlapping pairs are made by writing each character three times:
# "東京" -> "<東 東 東><京 京 京>" -> "<東 東 東京 京 京>" -> " 東 東京 京 ".
_REWRITES = (
    (r"(?:[^\p{L}\p{N}\p{M}_ ]\p{M}*)+", " "),
    (f"[{_UNSPACED}]{_VOICING}", r"<\0 \0 \0>"),
    ("><", ""),
    (f"<.{_VOICING}|.{_VOICING}>", ""),
)
_FORMAT_1_REWRITES = (
    (r"[^\p{L}\p{N}\p{M}_ ]+", " "),
    (f"[{_UNSPACED}]", r"<\0 \0 \0>"),
    ("><", ""),
    ("<.|.>", ""),
)


def tokenise(texts: tf.Tensor, *, decomposed: bool = True) -> tf.SparseTensor:
    """Lower-cased runs of letters and digits; characters and their pairs in scripts without spaces.

    String `[batch]` to string `[batch, most tokens]`. Bytes that are not UTF-8 separate tokens.

    Args:
        decomposed: Whether tokens are brought to Unicode's NFD. Vocabularies of format 1 were not.
    """
    texts = decompose(texts) if decomposed else tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
    for pattern, rewrite in _REWRITES if decomposed else _FORMAT_1_REWRITES:
        texts = tf.strings.regex_replace(texts, pattern, rewrite)
    texts = tf.strings.lower(texts, encoding="utf-8")  # last, because it stops at a NUL byte
    return tf.SparseTensor(*tf.raw_ops.StringSplitV2(input=texts, sep=""))


def count_words(encoder: ColumnEncoder, texts: tf.Tensor) -> tf.SparseTensor:
    """How often each text holds each of the encoder's words: float32 `[batch, words]`, in row-major order."""
    table = encoder.variable("table")
    size = table.shape[0] - 1
    tokens = tokenise(texts, decomposed="decomposed" in encoder.state.arrays)
    words = look_up(table, tokens.values)
    cells, _, counts = tf.unique_with_counts(
        tf.boolean_mask(tokens.indices[:, 0] * (size + 1) + words, words < size)
    )
    indices = tf.stack([cells // (size + 1), cells % (size + 1)], axis=1)
    return tf.sparse.reorder(sparse_rows(indices, tf.cast(counts, tf.float32), tf.size(texts), size))


def fit_words(texts: NDArray[Any]) -> tuple[list[str], Arrays, sp.csr_array]:
    """Chooses a vocabulary by the number of texts that hold each word.

    Returns:
        The words, the arrays that `count_words` reads, and the counts `[texts, words]`.
    """
    seen, positions, lengths, offset = [], [], [], 0
    for batch in batches(texts):
        tokens = tokenise(tf.constant(batch, tf.string))
        distinct, position = tf.unique(tokens.values)
        seen.append(distinct.numpy())
        positions.append(position.numpy() + offset)
        lengths.append(np.bincount(tokens.indices.numpy()[:, 0], minlength=len(batch)))
        offset += len(seen[-1])
    codes, words = pd.factorize(np.concatenate(seen))
    columns = codes[np.concatenate(positions)]
    starts = np.append(0, np.cumsum(np.concatenate(lengths)))
    counts = sp.csr_array((np.ones(len(columns), np.float32), columns, starts), (len(texts), len(words)))
    counts.sum_duplicates()
    least = 1 if np.count_nonzero(np.diff(starts)) < TINY_CORPUS else 2
    kept, table = choose(
        words, np.bincount(counts.indices, minlength=len(words)), least=least, most=MAX_WORDS
    )
    names = [unicodedata.normalize("NFC", word.decode()) for word in words[kept]]
    return names, {"table": table, "decomposed": np.array(True)}, counts[:, kept].sorted_indices()
