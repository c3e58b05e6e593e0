"""Keras 3 layers over GraphTensors, one equation each. `GraphLayer` is the base for one of your own."""

import pkgutil
from typing import Any

from tf_coalign.registry import LAYERS, by_class_name

_PATHS = by_class_name([*LAYERS, "tf_coalign.layers.base:GraphLayer"])

__all__ = sorted(_PATHS)


def __getattr__(name: str) -> Any:
    if name not in _PATHS:
        raise AttributeError(f"module 'tf_coalign.layers' has no attribute {name!r}")
    return pkgutil.resolve_name(_PATHS[name])


def __dir__() -> list[str]:
    return __all__
