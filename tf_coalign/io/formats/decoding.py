"""A file's bytes, unpacked, and its text as UTF-8."""

from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa

from tf_coalign.errors import InputError
from tf_coalign.io.formats.limits import check_growth

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
CHUNK_BYTES = 1 << 24


def format_suffix(path: Path) -> str:
    """`.csv` for `a.CSV` and for `a.csv.gz`."""
    return (Path(path.stem) if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def read_bytes(path: Path) -> bytes:
    compression = COMPRESSIONS.get(path.suffix.lower())
    if compression is None:
        return path.read_bytes()
    chunks: list[bytes] = []
    with path.open("rb") as file, pa.input_stream(file, compression) as stream:
        try:
            while chunk := stream.read(CHUNK_BYTES):
                chunks.append(chunk)
                check_growth(path, sum(map(len, chunks)))
        except OSError as error:
            raise InputError(f"{path}: the {compression} file is damaged: {error}.") from error
    return b"".join(chunks)


def read_utf8(path: Path, encoding: str | None) -> tuple[bytes, tuple[str, ...]]:
    """The file's text as UTF-8, and a note if its encoding was a guess."""
    data = read_bytes(path)
    notes: tuple[str, ...] = ()
    if encoding is None and not data.isascii():
        # Any bytes that decode are accepted, however odd the text, and valid UTF-8 is UTF-8.
        matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=np.inf)
        encoding = min((match.encoding for match in matches), key=ENCODINGS.index, default="utf_8")
        if encoding == "cp1252":
            notes = (f"{path}: read as Windows-1252. If it is in another encoding, pass --encoding.",)
    try:
        data = data.decode(encoding).lstrip("\ufeff").encode() if encoding else data
    except LookupError as error:
        raise InputError(f"--encoding: {encoding!r} is not a known text encoding.") from error
    except UnicodeError as error:
        line = line_at(data, getattr(error, "start", 0))
        raise InputError(
            f"{path}, line {line}: not {encoding} text. Name its encoding with --encoding."
        ) from error
    if (position := data.find(b"\0")) >= 0:
        line = line_at(data, position)
        raise InputError(f"{path}, line {line}: a NUL byte, so this is not text, or it needs --encoding.")
    return data, notes


def line_at(data: bytes, position: int) -> int:
    """The line, from 1, of a byte."""
    feeds, returns, both = (data.count(end, 0, position) for end in (b"\n", b"\r", b"\r\n"))
    return feeds + returns - both + 1
