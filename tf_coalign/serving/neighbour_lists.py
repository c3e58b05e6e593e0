"""A node's neighbours as one string, `a|b=0.5|c`, since TF Serving's rows cannot be ragged. No TensorFlow."""

import numpy as np
import pandas as pd

DELIMITER = "|"
WEIGHT_SIGN = "="
ESCAPES = {"%": "%25", DELIMITER: "%7C", WEIGHT_SIGN: "%3D"}  # undone in the opposite order
# A float, however it is printed. Its groups: whole digits, decimals, decimals of `.5`, and the exponent.
NUMBER = r"\+?(?:(\d+)\.?(\d*)|\.(\d+))(?:[eE]([+-]?[0-3]?\d{1,2}))?"


def list_entries(ids: pd.Series, weights: pd.Series) -> pd.Series:
    """Each edge as it stands in a list. A weight of NaN is left out, which asks for the typical one."""
    for character, escaped in ESCAPES.items():
        ids = ids.str.replace(character, escaped, regex=False)
    suffixes = np.where(weights.isna(), "", np.char.mod(f"{WEIGHT_SIGN}%.9g", weights.to_numpy()))
    return ids + pd.Series(suffixes, ids.index, dtype=ids.dtype)
