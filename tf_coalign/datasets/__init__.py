"""Public data sets by name, and a reader for AMiner's files."""

from tf_coalign.datasets.aminer import TextKind, load_aminer, read_aminer
from tf_coalign.datasets.dblp import load_dblp
from tf_coalign.datasets.planetoid import load_planetoid
from tf_coalign.errors import InputError
from tf_coalign.io.tables import Tables

__all__ = ["NAMES", "load_named", "read_aminer"]

NAMES = ("cora", "citeseer", "pubmed", "dblp", "aminer")


def load_named(name: str, *, seed: int = 0, text: TextKind = "doc2vec") -> Tables:
    """Loads a public data set from `$TF_COALIGN_DATA`, and downloads the files that are not there.

    Args:
        name: One of `NAMES`.
        seed: Draws the split of "dblp" and "aminer". The others have a public split.
        text: The kind of the text columns of "aminer": "doc2vec", or "text" for TF-IDF.
    """
    if name not in NAMES:
        raise InputError(f"Unknown data set {name!r}. Choose from: {', '.join(NAMES)}.")
    if name == "aminer":
        return load_aminer(seed, text)
    if name == "dblp":
        return load_dblp(seed)
    return load_planetoid(name)
