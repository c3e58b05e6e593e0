"""Predicts classes and numbers on graphs with content and untrusted edges.

    import tf_coalign as coalign

    graph = coalign.read_graph(nodes="papers.csv", edges="cites.csv", label="topic")
    run = coalign.train(graph)
    coalign.export(run.model, graph, "saved_models/papers")

Names load on first use, because TensorFlow takes seconds to import.
"""

import importlib
import pkgutil
from typing import Any

from tf_coalign import _startup, registry

__version__ = "0.2.0"

_HOMES = {
    "api": ["compare", "load_dataset", "load_run", "read_aminer", "read_graph", "read_tfrecords", "train"],
    "encoders.base": ["ColumnEncoder"],
    "errors": ["CoalignError", "InputError", "ServingError", "TrainingError"],
    "graph.graph": ["Graph"],
    "graph.spec": ["GraphSpec"],
    "graph.view": ["GraphView"],
    "io.columns.kinds": ["register_column_kind"],
    "models.base": ["GraphModel", "Outputs"],
    "models.recipe": ["Recipe"],
    "registry": ["register_model"],
    "serving.clients.client": ["Client"],
    "serving.export": ["export"],
    "training.board": ["EmbeddingProjector"],
    "training.run": ["Run"],
}
_PATHS = {name: f"tf_coalign.{module}:{name}" for module, names in _HOMES.items() for name in names}
_PATHS |= registry.by_class_name(registry.BUILT_IN_MODELS)

__all__ = sorted([*_PATHS, "audit", "layers"])


def __getattr__(name: str) -> Any:
    if name in ("audit", "layers"):
        return importlib.import_module(f"tf_coalign.{name}")
    if name not in _PATHS:
        raise AttributeError(f"module 'tf_coalign' has no attribute {name!r}")
    return pkgutil.resolve_name(_PATHS[name])


def __dir__() -> list[str]:
    return __all__


_startup.prepare()
