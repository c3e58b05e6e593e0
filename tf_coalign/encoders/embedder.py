"""A pretrained sentence embedder from KerasHub, run with as little padding as possible."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.encoders.hub import download
from tf_coalign.encoders.unicode import STRINGS
from tf_coalign.errors import InputError
from tf_coalign.io.columns.kinds import require_text_extra

BATCH_TOKENS = 2048  # of a batch in `embed_all`
SERVING_ROWS = 16  # of a batch in a call, which bounds the memory that a large request takes
COMPILED_FROM = 5  # batches of one shape. XLA halves their time, and takes that of about three to compile.

type Tokens = dict[str, tf.Tensor]


class Embedder:
    """Texts to vectors of unit length.

    Attributes:
        digest: A hash of the weights, the vocabulary and the settings: of all that the vectors depend on.
        weights: The network's `tf.Variable`s.
    """

    def __init__(self, folder: Path) -> None:
        import keras_hub
        import tensorflow_text

        self._model = keras_hub.models.TextEmbedder.from_preset(str(folder))
        self._preprocessor, self._normalise = self._model.preprocessor, tensorflow_text.normalize_utf8
        _strip_accents_as_trained(self._preprocessor.tokenizer, folder)
        self._preprocessor(tf.constant([""]))  # builds it, which it cannot do while being traced
        self.width = int(self._model.output.shape[-1])
        self.weights = [weight.value for weight in self._model.weights]
        self.digest = self._digest()
        self._tokenise = tf.function(self._tokens, input_signature=[STRINGS], autograph=False)
        specs = {name: tf.TensorSpec([None, None], t.dtype) for name, t in self._tokenise([""])[0].items()}
        self._forward = tf.function(self._vectors, input_signature=[specs], autograph=False)
        self._compiled = tf.function(self._forward, jit_compile=True, autograph=False)

    def __call__(self, texts: tf.Tensor) -> tf.Tensor:
        """String `[batch]` to float32 `[batch, width]`, in ops that an export can hold."""
        tokens, lengths = self._tokenise(texts)
        order = tf.argsort(lengths)

        def add_batch(vectors: tf.Tensor) -> list[tf.Tensor]:
            rows = order[tf.shape(vectors)[0] :][:SERVING_ROWS]
            batch = _select(tokens, rows, tf.gather(lengths, rows[-1]))
            return [tf.concat([vectors, self._forward(batch)], axis=0)]

        (vectors,) = tf.while_loop(
            lambda vectors: tf.shape(vectors)[0] < tf.size(texts),
            add_batch,
            [tf.zeros([0, self.width])],
            shape_invariants=[tf.TensorShape([None, self.width])],
            parallel_iterations=1,
        )
        return tf.gather(vectors, tf.math.invert_permutation(order))

    def embed_all(self, texts: NDArray[Any]) -> NDArray[np.float32]:
        """Like a call, but faster on many texts: those of a common length go through XLA, in one shape."""
        tokens, counts = self._tokenise(tf.constant(texts, tf.string))
        lengths, vectors = counts.numpy(), np.empty((len(texts), self.width), np.float32)
        step = np.maximum(4, 2 ** np.frexp(lengths - 1)[1] // 8)  # 4, 8 ... 32, 40 ... 64, 80 ...
        padded = np.minimum(-(-lengths // step) * step, self._preprocessor.sequence_length)
        order = np.argsort(lengths, stable=True)
        for length in np.unique(padded).tolist():
            alike, size = order[padded[order] == length], max(1, BATCH_TOKENS // length)
            for rows in np.split(alike, range(size, len(alike), size)):
                if len(rows) == size and len(alike) >= COMPILED_FROM * size:
                    vectors[rows] = self._compiled(_select(tokens, rows, length))
                else:
                    vectors[rows] = self._forward(_select(tokens, rows, lengths[rows[-1]]))
        return vectors

    def _tokens(self, texts: tf.Tensor) -> tuple[Tokens, tf.Tensor]:
        """The network's inputs, padded to its longest length, and how many positions each text needs."""
        texts = self._normalise(tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8"), "NFC")
        tokens = self._preprocessor(texts)
        mask = tf.cast(tokens["padding_mask"], tf.int32)
        return tokens, tf.maximum(1, tf.reduce_max(mask * tf.range(1, tf.shape(mask)[1] + 1), axis=1))

    def _vectors(self, tokens: Tokens) -> tf.Tensor:
        return tf.math.l2_normalize(tf.cast(self._model(tokens, training=False), tf.float32), axis=1)

    def _digest(self) -> str:
        tokenizer = self._preprocessor.tokenizer
        settings = [getattr(tokenizer, name, None) for name in ("lowercase", "strip_accents")]
        settings += [self._preprocessor.sequence_length, getattr(self._model, "pooling_mode", None)]
        digest = hashlib.sha256(json.dumps([settings, list(tokenizer.get_vocabulary())]).encode())
        for weight in self.weights:
            digest.update(np.ascontiguousarray(weight).view(np.uint8).data)
        return digest.hexdigest()


@cache
def load_embedder(name: str, revision: str) -> tuple[Embedder, str]:
    """The embedder in a folder, given by its absolute path, or in a repository of Hugging Face.

    Returns:
        The embedder, and the repository's commit, or "" for a folder.
    """
    require_text_extra()
    try:
        with tf.init_scope():  # the first use may be the trace of an export
            if Path(name).is_absolute():
                return Embedder(Path(name).resolve(strict=True)), ""
            folder = download(name, revision or None)
            return Embedder(folder), folder.name
    except Exception as error:  # the hub's client, KerasHub and the weights' formats each have their own
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise InputError(
            f"Cannot load the sentence encoder {name!r}: {cause}\nName a folder or a Hugging Face repository"
            " with a BERT, XLM-RoBERTa, Qwen3 or Gemma 3 embedding model."
        ) from error


def _select(tokens: Tokens, rows: Any, length: Any) -> Tokens:
    return {name: tf.gather(tensor, rows)[:, :length] for name, tensor in tokens.items()}


def _strip_accents_as_trained(tokenizer: Any, folder: Path) -> None:
    """An uncased BERT was trained without accents. KerasHub keeps them, and so does not know `café`."""
    if hasattr(tokenizer, "strip_accents") and (path := folder / "tokenizer_config.json").exists():
        wanted = json.loads(path.read_bytes()).get("strip_accents")
        tokenizer.strip_accents = tokenizer.lowercase if wanted is None else wanted
