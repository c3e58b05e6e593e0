"""The package's shape: which way imports point, and which names are public."""

import ast
from pathlib import Path

import pytest

import tf_coalign

ROOT = Path(tf_coalign.__file__).parent
LEVELS = [
    {"errors", "_keras2", "resources"},
    {"registry"},
    {"_startup"},
    {"files"},
    {"arrays"},
    {"build_gensim"},
    {"tasks"},
    {"io"},
    {"datasets", "ops"},
    {"encoders"},
    {"graph"},
    {"layers"},
    {"models"},
    {"training"},
    {"audit", "serving"},
    {"report"},
    {"api", "__init__"},
    {"cli"},
    {"__main__"},
]
LEVEL = {name: number for number, names in enumerate(LEVELS) for name in names}


def imports():
    """(the importing part of the package, the dotted name that it imports)"""
    for path in ROOT.rglob("*.py"):
        part = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((part, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((part, f"{node.module}.{alias.name}") for alias in node.names)


def test_imports_point_down():
    own = {(part, name.split(".")[1]) for part, name in imports() if name.startswith("tf_coalign.")}
    assert ("models", "layers") in own
    assert [(a, b) for a, b in own if a != b and b != "__version__" and LEVEL[b] >= LEVEL[a]] == []


def test_frameworks_stay_in_their_packages():
    users = {
        library: {part for part, name in imports() if name.split(".")[0] == library}
        for library in ("tensorflow_gnn", "tensorflow", "keras")
    }
    assert users["tensorflow_gnn"] == {"graph"}
    assert not (users["tensorflow"] | users["keras"]) & {"io", "cli", "files", "errors"}


def test_public_names():
    assert set(tf_coalign.__all__) == {
        *("read_graph", "read_tfrecords", "read_aminer", "load_dataset", "Graph", "GraphSpec"),
        *(
            "CoAlign",
            "CoGL",
            "HANE",
            "GCN",
            "ContentOnly",
            "Recipe",
            "AggregateMLP",
            "ResidualGNN",
            "Ensemble",
            "GraphModel",
            "GraphView",
            "Outputs",
            "register_model",
            "layers",
            "EmbeddingProjector",
        ),
        *("train", "compare", "load_run", "Run", "audit"),
        *("ColumnEncoder", "register_column_kind"),
        *("export", "Client"),
        *("CoalignError", "InputError", "TrainingError", "ServingError"),
    }
    assert all(getattr(tf_coalign, name) is not None for name in tf_coalign.__all__)
    with pytest.raises(AttributeError, match="no attribute 'fit'"):
        _ = tf_coalign.fit
