"""`.npy` and `.npz` files, dense or in SciPy's sparse layout. Nothing is ever unpickled."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from tf_coalign.arrays import LARGE_BYTES
from tf_coalign.errors import InputError
from tf_coalign.io.formats.arrays import from_array
from tf_coalign.io.formats.limits import check_archive, check_growth
from tf_coalign.io.formats.read_options import Request
from tf_coalign.io.raw_table import RawTable


def read_numpy(path: Path, request: Request) -> RawTable:
    try:
        array = _from_archive(path, request) if path.suffix.lower() == ".npz" else _from_npy(path)
    except ValueError as error:
        if isinstance(error, InputError) or not any(word in str(error) for word in ("pickle", "objects")):
            raise
        raise InputError(
            f"{path}: it holds Python objects or is no NumPy file. Objects are never loaded, as they can run"
            " code. Save numbers or strings with numpy.save, or a sparse matrix with scipy.sparse.save_npz."
        ) from error
    if not sp.issparse(array):
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
    return from_array(array, str(path), request)


def _from_npy(path: Path) -> Any:
    return np.load(path, mmap_mode="r" if path.stat().st_size > LARGE_BYTES else None, allow_pickle=False)


def _from_archive(path: Path, request: Request) -> Any:
    check_archive(path)
    with np.load(path, allow_pickle=False) as arrays:
        if not {"format", "shape", "data"} <= set(arrays):
            return arrays[request.choose_part(str(path), list(arrays))]
    matrix = sp.load_npz(path)
    check_growth(path, 8 * max(matrix.shape))
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)  # SciPy's routines trust the indices.
    return matrix
