"""An export folder, run in this process."""

import re
import tempfile
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from tf_coalign.errors import InputError, ServingError
from tf_coalign.serving.clients.transport import Version, decode_strings
from tf_coalign.serving.description import DESCRIPTION_FILE, Arrays
from tf_coalign.serving.versions import MODEL_FILE, newest

GLOB_CHARACTERS = re.compile(r"[*?\[\\]")


class Local:
    """One version's folder, or a base folder, whose newest version is followed as a server follows it."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._open: tuple[object, Version] | None = None

    def current(self) -> Version:
        try:
            path = newest(self.path)
            if not (path / DESCRIPTION_FILE).is_file():
                raise ServingError(
                    f"{path}: not an export of tf-coalign, since it has no {DESCRIPTION_FILE}."
                )
        except InputError, ServingError:
            if self._open is None:
                raise
            return self._open[1]  # The folder was deleted, but its model may be in memory.
        stat = (path / DESCRIPTION_FILE).stat()
        identity = path, stat.st_ino, stat.st_mtime_ns  # a number is used again once its folder is deleted
        if self._open is None or self._open[0] != identity:
            self._open = identity, Version((path / DESCRIPTION_FILE).read_bytes(), SavedModel(path).run)
        return self._open[1]


class SavedModel:
    """Loads a version, and TensorFlow, at the first request."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def run(self, signature: str, inputs: Arrays) -> Arrays:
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
            outputs = signatures[signature](**tensors)
            return {name: decode_strings(tensor.numpy()) for name, tensor in outputs.items()}
        except (TypeError, ValueError, tf.errors.OpError) as error:
            raise ServingError(f"{self.path}: {signature} failed: {error}") from error

    @cached_property
    def _model(self) -> Any:
        import tensorflow as tf
        from google.protobuf.message import DecodeError

        try:
            self._register_ops()
            return tf.saved_model.load(self._literal_path())
        except ServingError:
            raise
        except (OSError, ValueError, LookupError, RuntimeError, DecodeError, tf.errors.OpError) as error:
            cause = str(error).strip().splitlines()[0]
            raise ServingError(f"{self.path}: the export is damaged: {cause}") from error

    def _literal_path(self) -> Path:
        """TensorFlow's checkpoint reader takes its path for a pattern, so `m[1]` is read through a link."""
        if not GLOB_CHARACTERS.search(self.path.as_posix()):
            return self.path
        self._links = tempfile.TemporaryDirectory()  # lives as long as the model, which may read its assets
        link = Path(self._links.name, "export")
        link.symlink_to(self.path, target_is_directory=True)
        return link

    def _register_ops(self) -> None:
        """Imports TF Text if the export has ops that TensorFlow lacks. Exports use no other library's."""
        from tensorflow.core.protobuf import saved_model_pb2
        from tensorflow.python.framework import op_def_registry

        saved = saved_model_pb2.SavedModel.FromString((self.path / MODEL_FILE).read_bytes())
        used = [op.name for graph in saved.meta_graphs for op in graph.meta_info_def.stripped_op_list.op]
        if lacking := [name for name in used if op_def_registry.get(name) is None]:
            try:
                import_module("tensorflow_text")
            except ImportError as error:
                raise ServingError(
                    f"{self.path}: the export needs TF Text, for ops such as {lacking[0]}. "
                    "Install the extra `text`: pip install 'tf-coalign[text]'."
                ) from error
