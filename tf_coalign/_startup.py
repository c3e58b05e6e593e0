"""What `import tf_coalign` does without importing TensorFlow."""

import importlib
import logging
import os
import sys
from typing import Any

import wrapt

from tf_coalign._keras2 import TfgnnFinder

SERIALIZABLE = {
    "models": ["CoAlign", "CoGL", "ContentOnly", "GCN", "HANE"],
    "layers": [
        "Calibration",
        "ContentAffinity",
        "ContentGraph",
        "ContentLength",
        "Discriminator",
        "EdgeTrust",
        "GraphConvolution",
        "NeighbourAttention",
        "RelationMixer",
        "TermWeighting",
        "TypeProjection",
    ],
}


class _Placeholder:
    """Stands in Keras's registry for a class of ours until a `.keras` file asks for it."""

    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name

    def from_config(self, config: dict[str, Any]) -> Any:
        return getattr(importlib.import_module(f"tf_coalign.{self.module}"), self.name).from_config(config)


def _register(keras: Any) -> None:
    for module, names in SERIALIZABLE.items():
        for name in names:
            keras.saving.get_custom_objects().setdefault(f"tf_coalign>{name}", _Placeholder(module, name))


def prepare() -> None:
    """Quiets TensorFlow, unless the user set its log level, and lets TF-GNN and our models load."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # oneDNN announces itself whatever the log level. XLA, which runs our steps, does not use its operations.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    # Each model traces its steps once, which TensorFlow takes for one function that keeps retracing.
    logging.getLogger("tensorflow").addFilter(
        lambda record: "tf.function retracing" not in record.getMessage()
    )
    sys.meta_path.insert(0, TfgnnFinder())
    wrapt.register_post_import_hook(_register, "keras")
