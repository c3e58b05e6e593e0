"""An export folder, run in this process."""

from functools import cached_property
from pathlib import Path
from typing import Any

from tf_coalign.errors import ServingError
from tf_coalign.serving.description import DESCRIPTION_FILE, Arrays
from tf_coalign.serving.versions import newest


class Local:
    """One version, or the newest in a base folder. TensorFlow is imported at the first request."""

    def __init__(self, path: Path) -> None:
        self.path = newest(path)

    def description(self) -> bytes:
        if not (self.path / DESCRIPTION_FILE).is_file():
            raise ServingError(
                f"{self.path}: not an export of tf-coalign, since it has no {DESCRIPTION_FILE}."
            )
        return (self.path / DESCRIPTION_FILE).read_bytes()

    def __call__(self, signature: str, inputs: Arrays) -> Arrays:
        import tensorflow as tf

        if signature not in (signatures := self._model.signatures):
            raise ServingError(
                f"{self.path}: the signatures are {list(signatures)}. Received: {signature!r}."
            )
        specs = signatures[signature].structured_input_signature[1]
        if set(inputs) != set(specs):
            raise ServingError(f"{self.path}: {signature} takes {sorted(specs)}. Received: {sorted(inputs)}.")
        try:
            tensors = {name: tf.constant(values, specs[name].dtype) for name, values in inputs.items()}
            return {name: tensor.numpy() for name, tensor in signatures[signature](**tensors).items()}
        except (TypeError, ValueError, tf.errors.OpError) as error:
            raise ServingError(f"{self.path}: {signature} failed: {error}") from error

    @cached_property
    def _model(self) -> Any:
        import tensorflow as tf

        try:
            return tf.saved_model.load(self.path)
        except (OSError, ValueError, LookupError, RuntimeError, tf.errors.OpError) as error:
            cause = str(error).strip().splitlines()[0]
            raise ServingError(f"{self.path}: the export is damaged: {cause}") from error
