"""File operations: atomic writes, which a kill or a full disk cannot leave half done, and path checks."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pooch
from numpy.typing import NDArray

STAGING_PREFIX = ".staging-"

Arrays = dict[str, NDArray[Any]]


@contextmanager
def staging(parent: Path) -> Iterator[Path]:
    """A hidden scratch folder inside `parent`, from which a rename into `parent` is atomic."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=parent) as folder:
        yield Path(folder)


def flush(path: Path) -> None:
    """Syncs a file, or every file in a folder, to disk, so that a power cut after a rename loses none."""
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields where to write a file or a new folder, which becomes `path` only if the block succeeds."""
    try:
        with staging(path.parent) as folder:
            draft = folder / path.name
            yield draft
            flush(draft)
            draft.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # as after a write to a full disk
            error.filename = str(path)
        raise


def remove(path: Path) -> None:
    """Removes a file, a folder or a link, if it is there. A link's target stays."""
    if path.is_dir(follow_symlinks=False):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """Duplicates a file or a folder by hard links, which take no space, where the file system has them."""
    if Path(source).is_dir():
        shutil.copytree(source, target, copy_function=link_or_copy)
        return
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def is_within(path: str | Path, other: str | Path) -> bool:
    """Whether `path` is `other` or lies inside it, through any spelling or link. `path` need not exist."""
    path = Path(path)
    resolved, folder = path.resolve(), path.parent.resolve()
    # A link counts both where it points and where it is, since writing replaces the link itself.
    places = [resolved, *resolved.parents, *([folder, *folder.parents] if path.is_symlink() else [])]
    for place in places:
        with suppress(OSError):
            if place.samefile(other):
                return True
    return resolved.is_relative_to(Path(other).resolve())


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    with atomic(path) as draft:
        np.savez(draft, **arrays)


def read_arrays(path: Path) -> Arrays:
    """Reads an archive and checks its checksums. Damage raises any of a dozen unrelated types."""
    with path.open("rb") as stream:
        return dict(np.load(stream, allow_pickle=False))


def cache_folder() -> Path:
    """Where downloads and results that can be rebuilt are kept: `$TF_COALIGN_CACHE`, or the user's cache."""
    return Path(os.environ.get("TF_COALIGN_CACHE") or pooch.os_cache("tf_coalign"))
