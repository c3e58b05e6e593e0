"""PV-DBOW paragraph vectors (Le and Mikolov, 2014): gensim learns the words, TensorFlow places a text."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_coalign.files import Arrays

WIDTH = 128
NEGATIVES = 5  # noise words for each word of a text
NOISE_SAMPLE = 256  # the fixed noise words that stand in for the vocabulary in `infer`
STEPS = 4  # of `infer`; more of them fit a short text's few words too closely
LEARNING_RATE = 0.1  # at gensim's 0.025, a short text's vector hardly leaves its random start
EPOCHS = (10, 100)  # fewest and most: a small corpus is repeated until about `TRAINING_WORDS` were seen
TRAINING_WORDS = 2_000_000

SETTINGS = (WIDTH, NEGATIVES, NOISE_SAMPLE, STEPS, LEARNING_RATE, EPOCHS, TRAINING_WORDS)


def train(counts: sp.csr_array, seed: int) -> Arrays:
    """Trains on word counts `[texts, words]`, in which every word occurs. Returns the weights of `infer`."""
    from gensim.models.doc2vec import Doc2Vec, TaggedDocument  # slow to import, and seldom needed

    keys = np.arange(counts.shape[1]).astype(str).astype(object)
    tokens = np.repeat(keys[counts.indices], counts.data.astype(np.int64))
    texts = np.split(tokens, np.cumsum(counts.astype(np.int64).sum(axis=1))[:-1])
    model = Doc2Vec(
        [TaggedDocument(text.tolist(), [tag]) for tag, text in enumerate(filter(len, texts))],
        dm=0,
        vector_size=WIDTH,
        negative=NEGATIVES,
        alpha=LEARNING_RATE,
        epochs=int(np.clip(TRAINING_WORDS // len(tokens), *EPOCHS)),
        min_count=1,
        seed=seed,
        workers=1,  # more threads race, and give other vectors each time
    )
    order = [model.wv.key_to_index[key] for key in keys]
    # gensim lists words from the commonest, so even steps along its noise table give a stratified sample.
    noise = np.searchsorted(
        model.cum_table, (np.arange(NOISE_SAMPLE) + 0.5) / NOISE_SAMPLE * model.cum_table[-1]
    )
    return {
        "words": model.syn1neg[order],
        "keep": (model.wv.expandos["sample_int"][order] / 2**32).astype(np.float32),
        "noise": model.syn1neg[noise],
        "start": model.dv.vectors.mean(axis=0),
    }


def infer(counts: tf.SparseTensor, *, words: Any, keep: Any, noise: Any, start: Any) -> tf.Tensor:
    """Finds each text's vector `v` by steepest descent on gensim's expected loss, with nothing random:

        sum_w share_w softplus(-v . words_w) + NEGATIVES * mean_j softplus(v . noise_j)

    `share` is `count * keep`, scaled to sum to one in each text. The second derivative of softplus is at most
    1/4, which gives each text a step that cannot overshoot.

    Args:
        counts: `[batch, vocabulary]`.
        words: Output vectors `[vocabulary, WIDTH]`.
        keep: The chance `[vocabulary]` that a word survives gensim's thinning of frequent words.
        noise: Output vectors of the noise sample, `[NOISE_SAMPLE, WIDTH]`.
        start: The first `v` of every text, `[WIDTH]`.

    Returns:
        `[batch, WIDTH]`, with NaN for a text that has no known word.
    """
    row, word = tf.unstack(counts.indices, axis=1)
    batch = counts.dense_shape[0]

    def by_text(values: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(values, row, batch)

    share = counts.values * tf.gather(keep, word)
    total = by_text(share)
    share /= tf.gather(total, row)
    own, noise_share = tf.gather(words, word), NEGATIVES / noise.shape[0]

    vectors = tf.tile(start[None], tf.stack([batch, 1]))
    own_logits, noise_logits = tf.reduce_sum(own * start, axis=1), tf.reduce_sum(noise * start, axis=1)[None]
    for _ in range(STEPS):
        pull = by_text((share * tf.sigmoid(-own_logits))[:, None] * own)
        descent = pull - noise_share * tf.matmul(tf.sigmoid(noise_logits), noise)
        own_change = tf.reduce_sum(own * tf.gather(descent, row), axis=1)
        noise_change = tf.matmul(descent, noise, transpose_b=True)
        curvature = (by_text(share * tf.square(own_change)) + noise_share * _squares(noise_change)) / 4
        step = tf.math.divide_no_nan(_squares(descent), curvature)
        vectors += step[:, None] * descent
        own_logits += tf.gather(step, row) * own_change
        noise_logits += step[:, None] * noise_change
    return tf.where(total[:, None] > 0, vectors, np.nan)


def _squares(rows: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.square(rows), axis=1)
