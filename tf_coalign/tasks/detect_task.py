"""Whether a column of numbers holds classes or a quantity."""

import numpy as np
from numpy.typing import NDArray

FEW_VALUES = 20
LONG_TAIL = 100  # from this many values on, a few common ones may hide that most do not repeat
THIN_TAIL = 40  # from this many values on, it is no chance if the high ones alone do not repeat
MAX_CLASSES = 10_000


def is_quantity(numbers: NDArray[np.float64], counts: NDArray[np.intp]) -> bool:
    """Whether `numbers`, which occur `counts` times, are fractions, or whole and mostly do not repeat.

    Counts, such as views, may repeat at the low end. They are told from class numbers by their thin tail.
    """
    if (numbers % 1 != 0).any():
        return True
    distinct, position = np.unique(numbers, return_inverse=True)
    once = np.bincount(position, counts) == 1
    scattered = np.ptp(distinct) >= 2 * len(distinct)  # class numbers leave few gaps
    if len(distinct) <= FEW_VALUES:
        return bool(scattered and 2 * once.sum() > counts.sum())
    lowest, _, highest = np.array_split(once, 3)
    return bool(
        len(distinct) > min(counts.sum() / 2, MAX_CLASSES)
        or (scattered and len(distinct) > LONG_TAIL and once.mean() > 0.5)
        or (scattered and len(distinct) > THIN_TAIL and highest.mean() - lowest.mean() > 0.5)
    )


def doubt(numbers: NDArray[np.float64], counts: NDArray[np.intp], quantity: bool) -> str | None:
    """A note, if numbers that were taken for classes could be a quantity, or the reverse."""
    distinct = len(np.unique(numbers))
    if quantity and distinct <= min(FEW_VALUES, counts.sum() / 2):
        return (
            f"{distinct} different numbers are read as a quantity. If they are classes, pass --task"
            " classification."
        )
    if not quantity and distinct > FEW_VALUES:
        return (
            f"{distinct:,} different whole numbers are read as classes. If they are a quantity, pass --task"
            " regression."
        )
    return None
