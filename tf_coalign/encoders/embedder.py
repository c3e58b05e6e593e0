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

BATCH = 32  # texts. Larger batches are no faster on a CPU, and this bounds the memory of a large request.
CALL_TEXTS = 1024  # in each call that `embed_all` makes


class Embedder:
    """Texts to vectors of unit length.

    Attributes:
        digest: A hash of the weights, the vocabulary and the settings: of all that the vectors depend on.
        weights: The network's `tf.Variable`s.
    """

    def __init__(self, folder: Path) -> None:
        import tensorflow_text

        self._model = _load_model(folder)
        self._preprocessor, self._normalise = self._model.preprocessor, tensorflow_text.normalize_utf8
        self._preprocessor(tf.constant([""]))  # builds it, which it cannot do while being traced
        self.width = int(self._model.output.shape[-1])
        self.weights = [weight.value for weight in self._model.weights]
        self.digest = self._digest()
        self._embed = tf.function(self._embed_by_length, input_signature=[STRINGS], autograph=False)

    def __call__(self, texts: tf.Tensor) -> tf.Tensor:
        """String `[batch]` to float32 `[batch, width]`, in ops that an export can hold."""
        return self._embed(texts)

    def embed_all(self, texts: NDArray[Any]) -> NDArray[np.float32]:
        """Any number of texts. They need the least padding if they are sorted by length."""
        calls = np.split(texts, range(CALL_TEXTS, len(texts), CALL_TEXTS))
        return np.concatenate([self(tf.constant(call, tf.string)) for call in calls])

    def _embed_by_length(self, texts: tf.Tensor) -> tf.Tensor:
        """Goes from the shortest texts to the longest, and pads each batch only to its own longest."""
        texts = self._normalise(tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8"), "NFC")
        # A SentencePiece tokenizer then makes its resource anew, in this graph, so no export need track it.
        self._preprocessor.tokenizer._sentence_piece = None
        tokens = self._preprocessor(texts)
        mask = tf.cast(tokens["padding_mask"], tf.int32)
        lengths = tf.maximum(1, tf.reduce_max(mask * tf.range(1, tf.shape(mask)[1] + 1), axis=1))
        order = tf.argsort(lengths)

        def add_batch(vectors: tf.Tensor) -> list[tf.Tensor]:
            rows = order[tf.shape(vectors)[0] :][:BATCH]
            batch = {name: tf.gather(each, rows)[:, : lengths[rows[-1]]] for name, each in tokens.items()}
            embedded = tf.cast(self._model(batch, training=False), tf.float32)
            return [tf.concat([vectors, tf.math.l2_normalize(embedded, axis=1)], axis=0)]

        (vectors,) = tf.while_loop(
            lambda vectors: tf.shape(vectors)[0] < tf.size(texts),
            add_batch,
            [tf.zeros([0, self.width])],
            shape_invariants=[tf.TensorShape([None, self.width])],
            parallel_iterations=1,
        )
        return tf.gather(vectors, tf.math.invert_permutation(order))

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


def _load_model(folder: Path) -> Any:
    """KerasHub's `TextEmbedder`, with the tokenizer that the model was trained with."""
    import keras_hub

    def settings(name: str) -> dict[str, Any]:
        return json.loads((folder / name).read_bytes()) if (folder / name).exists() else {}

    given, pieces = {}, folder / "sentencepiece.bpe.model"
    if settings("config.json").get("model_type") == "bert" and pieces.exists():
        # The multilingual MiniLMs are BERTs with XLM-RoBERTa's vocabulary. KerasHub looks for BERT's own.
        given["preprocessor"] = keras_hub.models.BertTextEmbedderPreprocessor(
            keras_hub.tokenizers.XLMRobertaTokenizer(pieces.read_bytes()),
            settings("sentence_bert_config.json").get("max_seq_length", 128),
        )
    model = keras_hub.models.TextEmbedder.from_preset(str(folder), **given)
    tokenizer, trained = model.preprocessor.tokenizer, settings("tokenizer_config.json")
    if trained and hasattr(tokenizer, "strip_accents"):
        # An uncased BERT was trained without accents. KerasHub keeps them, and so does not know `café`.
        strip = trained.get("strip_accents")
        tokenizer.strip_accents = tokenizer.lowercase if strip is None else strip
    return model
