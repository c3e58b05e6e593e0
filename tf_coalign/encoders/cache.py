"""Arrays that are slow to compute, kept in the user's cache under a hash of all that they depend on."""

import hashlib
from contextlib import suppress
from pathlib import Path

from tf_coalign.files import Arrays, cache_folder, read_arrays, write_arrays


def cache_path(subject: str, *inputs: bytes) -> Path:
    digest = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in inputs))
    return cache_folder() / subject / f"{digest.hexdigest()}.npz"


def read_cached(path: Path) -> Arrays | None:
    """A cache entry, or None if it is absent or damaged and must be computed."""
    try:
        return read_arrays(path)
    except Exception:
        return None


def write_cached(path: Path, arrays: Arrays) -> None:
    """Adds an entry, unless the cache is read-only or full."""
    with suppress(OSError):
        write_arrays(path, arrays)
