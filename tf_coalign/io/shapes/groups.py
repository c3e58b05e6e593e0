"""Groups a table's rows by a column of names, as of node types or relations."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tf_coalign.io.edges.id_lookup import composed
from tf_coalign.io.raw_table import WHOLE_FLOAT, plain


def folded(text: pd.Series) -> pd.Series:
    """Values without the differences that nobody means: outer spaces, case, composed accents and ".0"."""
    return composed(text.str.strip().str.lower()).str.replace(WHOLE_FLOAT, r"\1", regex=True)


def group_codes(text: pd.Series) -> tuple[NDArray[np.intp], pd.Series]:
    """A code for each cell, and each code's commonest spelling, indexed by its folded value.

    Codes run from the commonest value to the rarest, and do not depend on the order of the rows.
    """
    cells, spellings = text.factorize()
    values = pd.DataFrame({"spelling": spellings.str.strip(), "count": np.bincount(cells)})
    values["value"] = folded(values["spelling"])
    values["total"] = values.groupby("value")["count"].transform("sum")
    ranked = values.sort_values(["total", "value", "count", "spelling"], ascending=[False, True, False, True])
    names = ranked.drop_duplicates("value").set_index("value")["spelling"]
    return names.index.get_indexer(values["value"])[cells], names


def safe_names(spellings: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """Distinct names that a type or a relation can have. A URI gives its last part, if that is distinct."""
    spellings, taken, names = list(spellings), set(reserved), []
    short = [re.split("[/#]", text.strip("<>/#"))[-1] if "/" in text else text for text in spellings]
    for text in short if len(set(short)) == len(short) else spellings:
        name = re.sub(r"[^\w-]+", "_", text).strip("_") or "_"
        while name in taken:
            name += "_"
        taken.add(name)
        names.append(name)
    return names


def stem(column: str) -> str:
    """What a column of ids is about: `user` for `user_id`, `userId` and `id_user`."""
    return re.sub(
        r"^id_|_(id|key|fk|code)s?$", "", plain(re.sub(r"(?<=[a-z])(Id|ID)(s?)$", r"_id\2", column))
    )


def names_type(column: str, node_type: str) -> bool:
    """Whether a column such as `user_id` or `users` is named after the type `user` or `users`."""
    return stem(column).removesuffix("s") == plain(node_type).removesuffix("s")
