"""Keeps each finished run under a key made of its code and its settings."""

import ast
import hashlib
import json
import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from tf_coalign.files import atomic

type Metrics = dict[str, Any]

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent
PACKAGE = CHECKOUT / "tf_coalign"
LIBRARIES = {"tensorflow", "keras", "scikit-learn", "torch", "torch-geometric"}


@cache
def _digest(path: Path, content: bytes) -> str:
    if path.suffix == ".py":
        tree = ast.parse(content, path)
        for node in ast.walk(tree):
            documented = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
            if documented and ast.get_docstring(node) is not None:
                del node.body[0]
        content = ast.dump(tree).encode()
    return hashlib.sha256(content).hexdigest()


def fingerprint(paths: Iterable[Path]) -> str:
    """A hash of files, and of the Python files in folders. Docstrings, comments and layout do not count."""
    digests = [
        (file.relative_to(path.parent).as_posix(), _digest(file, file.read_bytes()))
        for path in paths
        for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])
    ]
    return hashlib.sha256(repr(digests).encode()).hexdigest()


_first_fingerprint = cache(lambda path: fingerprint([path]))


@cache
def _libraries(python: str) -> list[str]:
    listing = "import importlib.metadata as m\nfor d in m.distributions(): print(d.name, d.version)"
    found = subprocess.check_output([python, "-c", listing], text=True).replace("_", "-").splitlines()
    return sorted({line for line in found if line.split()[0] in LIBRARIES})


def kept(
    results: Path,
    name: str,
    measure: Callable[[], Metrics],
    *,
    code: Iterable[Path],
    settings: object = None,
    python: str = sys.executable,
) -> Metrics:
    """What `measure` gives, from an earlier call if there is one. Processes can share `results`.

    Args:
        code: The files and folders that decide the result.
        settings: All else that does. It must have the same `repr` in every process.
        python: The interpreter that does the work. The versions of its `LIBRARIES` are part of the key.
    """
    code = list(code)
    first = [_first_fingerprint(path) for path in code]
    key = hashlib.sha256(repr([first, settings, _libraries(python)]).encode()).hexdigest()
    file = results / f"{name}_{key[:16]}.json"
    if not file.exists():
        metrics = measure()
        if first != [fingerprint([path]) for path in code]:
            raise SystemExit(f"The code changed during the run {name}, which was not kept. Start again.")
        with atomic(file) as draft:
            draft.write_text(json.dumps(metrics))
    return json.loads(file.read_text())
