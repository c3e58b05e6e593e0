"""Arrays that are slow to compute, kept in the user's cache under a hash of all that they depend on."""

import hashlib
from pathlib import Path

from tf_coalign.files import Arrays, cache_folder, read_arrays


def cache_path(subject: str, *inputs: bytes) -> Path:
    digest = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in inputs))
    return cache_folder() / subject / f"{digest.hexdigest()}.npz"


def recall(path: Path) -> Arrays | None:
    """A cache entry, or None if it is absent or damaged and must be computed."""
    try:
        return read_arrays(path)
    except Exception:
        return None
