"""A run's `.keras` file. Opening someone else's runs none of their code."""

import json
import zipfile
from pathlib import Path
from typing import Any

import keras

from tf_coalign.errors import InputError
from tf_coalign.files import atomic
from tf_coalign.models.base import GraphModel
from tf_coalign.registry import BUILT_IN_MODELS, by_class_name

PLAIN = {("Adam", "keras.optimizers"), ("__tuple__", None)}


def save_model(model: GraphModel, path: Path) -> None:
    with atomic(path) as draft:
        model.save(draft)


def load_model(path: Path) -> GraphModel:
    """Keras's safe mode still makes any Keras object that a file names.

    A run needs only Adam and a `GraphModel`: one of ours, or one that this process has defined.
    """

    def is_model(name: Any) -> bool:
        found = keras.saving.get_registered_object(name)
        ours = str(name).removeprefix("tf_coalign>") in by_class_name(BUILT_IN_MODELS) and found is not None
        return ours or (isinstance(found, type) and issubclass(found, GraphModel))

    def check(entry: dict[str, Any]) -> None:
        name = entry.get("registered_name") or entry.get("member_class")
        if "class_name" not in entry and "member_class" not in entry:
            return
        if (entry.get("class_name"), name or entry.get("module")) in PLAIN or is_model(name):
            return
        if str(name).startswith("Custom>") and "compile_config" in entry:
            raise InputError(
                f"{path}: the model is a {entry['class_name']}. Define or import that class first."
            )
        raise ValueError(f"{path.name} asks for {entry.get('class_name') or name!r}, which no run holds")

    with zipfile.ZipFile(path) as archive:
        if damaged := archive.testzip():
            raise ValueError(f"{damaged} in {path.name} fails its checksum")
        json.loads(archive.read("config.json"), object_hook=check)
    return keras.saving.load_model(path, safe_mode=True)
