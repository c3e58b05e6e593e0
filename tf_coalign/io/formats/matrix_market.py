"""Matrix Market files."""

import io
from pathlib import Path

import scipy.io

from tf_coalign.io.formats.arrays import from_array
from tf_coalign.io.formats.decoding import read_bytes
from tf_coalign.io.formats.limits import check_growth
from tf_coalign.io.formats.read_options import Request
from tf_coalign.io.raw_table import RawTable


def read_matrix_market(path: Path, request: Request) -> RawTable:
    data = read_bytes(path)
    rows, columns, entries, *_ = scipy.io.mminfo(io.BytesIO(data))
    check_growth(path, 8 * max(rows, columns, entries))
    return from_array(scipy.io.mmread(io.BytesIO(data), spmatrix=False), str(path), request)
