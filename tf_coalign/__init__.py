"""Node classification for graphs with content and untrusted edges.

    import tf_coalign as coalign

    graph = coalign.read_graph(nodes="papers.csv", edges="cites.csv", label="topic")
    run = coalign.train(graph)
    coalign.export(run.model, graph, "saved_models/papers")

Names load on first use, because TensorFlow takes seconds to import.
"""

import importlib
from typing import Any

from tf_coalign import _startup

__version__ = "0.1.0"

_HOMES = {
    "api": ["compare", "load_dataset", "load_run", "read_aminer", "read_graph", "read_tfrecords", "train"],
    "encoders.base": ["ColumnEncoder"],
    "errors": ["CoalignError", "InputError", "ServingError", "TrainingError"],
    "graph.graph": ["Graph"],
    "graph.spec": ["GraphSpec"],
    "io.columns.kinds": ["register_column_kind"],
    "models": ["CoAlign", "CoGL", "ContentOnly", "GCN", "HANE", "Recipe"],
    "serving.clients.client": ["Client"],
    "serving.export": ["export"],
    "training.board": ["EmbeddingProjector"],
    "training.run": ["Run"],
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}

__all__ = sorted([*_HOME_OF, "audit", "layers"])


def __getattr__(name: str) -> Any:
    if name in ("audit", "layers"):
        return importlib.import_module(f"tf_coalign.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'tf_coalign' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tf_coalign.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__


_startup.prepare()
