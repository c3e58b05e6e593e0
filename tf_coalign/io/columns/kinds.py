"""The registry of column kinds: how a kind's cells are read, and which class encodes them. No TensorFlow."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Literal, get_args

from tf_coalign.build_gensim import require_gensim
from tf_coalign.errors import InputError

Cells = Literal["strings", "numbers", "dates", "vectors", "paths"]


@dataclass(frozen=True)
class ColumnKind:
    """One line of the registry. `register_column_kind` describes the fields."""

    cells: Cells
    encoder: type | str
    check: Callable[[], None] | None = None
    option: str | None = None
    free_text: bool = False

    def encoder_class(self) -> Any:
        """The subclass of `ColumnEncoder`. This imports TensorFlow."""
        return pkgutil.resolve_name(self.encoder) if isinstance(self.encoder, str) else self.encoder


def require_text_extra() -> None:
    """Raises unless the libraries that run a sentence encoder are installed."""
    if absent := [name for name in ("keras_hub", "tensorflow_text") if not find_spec(name)]:
        raise InputError(
            f'Sentence columns need {" and ".join(absent)}. Install the text extra: pip install ".[text]"'
        )


_OWN = "tf_coalign.encoders"
KINDS = {
    "text": ColumnKind("strings", f"{_OWN}.text:TextEncoder", free_text=True),
    "doc2vec": ColumnKind("strings", f"{_OWN}.doc2vec:Doc2VecEncoder", require_gensim, free_text=True),
    "sentence": ColumnKind(
        "strings", f"{_OWN}.sentences:SentenceEncoder", require_text_extra, "NAME_OR_FOLDER", free_text=True
    ),
    "number": ColumnKind("numbers", f"{_OWN}.numbers:NumberEncoder"),
    "category": ColumnKind("strings", f"{_OWN}.categories:CategoryEncoder"),
    "date": ColumnKind("dates", f"{_OWN}.dates:DateEncoder"),
    "vector": ColumnKind("vectors", f"{_OWN}.vectors:VectorEncoder"),
    "image": ColumnKind("paths", f"{_OWN}.images:ImageEncoder"),
}


def register_column_kind(
    name: str,
    encoder: type | str,
    *,
    cells: Cells = "strings",
    check: Callable[[], None] | None = None,
    option: str | None = None,
    free_text: bool = False,
) -> None:
    """Adds a column kind, for `read_graph(kinds={column: name})`. Call it again before loading such a run.

    Args:
        name: The kind's name, which runs and exports store.
        encoder: A subclass of `ColumnEncoder`, or `"module:Class"` to import it on first use.
        cells: How the column is read: as "strings", "numbers", "dates", "vectors" or "paths" of files.
        check: Called when the kind is asked for, before any slow work. It raises if a library is missing.
        option: If the kind takes an option, as in `name:OPTION`, the word for it in help texts.
        free_text: Whether the cells are prose, which the report may quote to describe a node.
    """
    if not name.isidentifier():
        raise InputError(
            f"A column kind's name has only letters, digits and underscores. Received: {name!r}."
        )
    if name in _BUILT_IN:
        raise InputError(f"The column kind {name!r} is built in. Choose another name.")
    if cells not in get_args(Cells):
        raise InputError(f"cells must be one of {', '.join(get_args(Cells))}. Received: {cells!r}.")
    KINDS[name] = ColumnKind(cells, encoder, check, option, free_text)


def split_kind(kind: str) -> tuple[str, str]:
    """The name and the option of `NAME` or `NAME:OPTION`."""
    name, _, option = kind.partition(":")
    return name, option


def column_kind(kind: str) -> ColumnKind:
    """The registry's line for `NAME` or `NAME:OPTION`."""
    name, _ = split_kind(kind)
    if name not in KINDS:
        raise InputError(
            f"The column kind {name!r} is not registered. If it is your own, call"
            f" coalign.register_column_kind({name!r}, ...) first. Otherwise upgrade tf-coalign."
        )
    return KINDS[name]


def check_kind(kind: Any, context: str) -> None:
    """Raises unless a model can be trained on this kind. `context` starts the message."""
    name, option = split_kind(str(kind))
    if name not in KINDS or (option and not KINDS[name].option):
        raise InputError(f"{context}: the kinds are {', '.join(map(repr, kind_spellings()))}.")
    if check := KINDS[name].check:
        check()


def kind_spellings() -> list[str]:
    """Every kind, as `--kind` takes it."""
    return [f"{name}[:{kind.option}]" if kind.option else name for name, kind in KINDS.items()]


def readable_kind(kind: str, cells: str) -> str:
    """`kind`, or if it is not registered, a built-in kind whose cells are read and sent the same way.

    An export holds its encoders, so its client need not know them. Only paths are encoded by the client.
    """
    if kind in KINDS or cells == "paths":
        return kind
    return next((name for name in KINDS if KINDS[name].cells == cells), kind)


_BUILT_IN = frozenset(KINDS)
