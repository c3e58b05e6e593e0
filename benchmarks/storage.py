"""The benchmarks' data files, and a cache for those that are slow to parse."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from tf_coalign.datasets.downloads import fetch, read_sources
from tf_coalign.files import atomic, cache_folder

SOURCES = read_sources(Path(__file__).with_name("sources.tsv"))


def data_file(path: str) -> Path:
    """The file at `path` in `$TF_COALIGN_DATA`, or its download, checked by hash."""
    return fetch(SOURCES[path])


def cached_matrix(name: str, parse: Callable[[], ArrayLike]) -> sp.csr_array:
    """The result of `parse` as float32 CSR. Sources are pinned by hash, so a name never goes stale."""
    path = cache_folder() / "benchmarks" / f"{name}.npz"
    if not path.exists():
        with atomic(path) as draft:
            sp.save_npz(draft, sp.csr_array(parse(), dtype=np.float32), compressed=False)
    return sp.load_npz(path)
