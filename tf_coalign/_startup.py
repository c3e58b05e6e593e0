"""All that `import tf_coalign` does to a process: register our classes with Keras, and let TF-GNN load."""

import pkgutil
import sys
from typing import Any

import wrapt

from tf_coalign._keras2 import TfgnnFinder
from tf_coalign.registry import BUILT_IN_MODELS, LAYERS, by_class_name


class _Placeholder:
    """Stands in Keras's registry for a class of ours until a `.keras` file asks for it."""

    def __init__(self, path: str) -> None:
        self.path = path

    def from_config(self, config: dict[str, Any]) -> Any:
        return pkgutil.resolve_name(self.path).from_config(config)


def _register(keras: Any) -> None:
    for name, path in by_class_name([*BUILT_IN_MODELS, *LAYERS]).items():
        keras.saving.get_custom_objects().setdefault(f"tf_coalign>{name}", _Placeholder(path))


def prepare() -> None:
    """Installs both as import hooks, so that neither TensorFlow nor Keras is imported now."""
    sys.meta_path.insert(0, TfgnnFinder())
    wrapt.register_post_import_hook(_register, "keras")
