"""Parquet files."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from tf_coalign.io.formats.frames import from_frame
from tf_coalign.io.formats.limits import check_growth
from tf_coalign.io.formats.read_options import Request
from tf_coalign.io.raw_table import RawTable


def read_parquet(path: Path, request: Request) -> RawTable:
    """A field of a struct is the column `outer.inner`."""
    with pyarrow.parquet.ParquetFile(path) as file:
        about = file.metadata
        stated = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        check_growth(path, max(stated, about.num_rows * max(about.num_columns, 8)))
        table = file.read()
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return from_frame(table.to_pandas(types_mapper=pd.ArrowDtype), str(path), request.edges)
