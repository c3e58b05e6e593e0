"""Integer pairs to a clean relation."""

import numpy as np
from numpy.typing import ArrayLike

from tf_coalign.io.tables import Relation


def build_relation(
    source_type: str,
    name: str,
    target_type: str,
    source: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    directed: bool = False,
    notes: list[str] | None = None,
) -> Relation:
    """Sorts edges, drops self-loops and zero weights, and merges repeats, which keep their largest weight.

    Args:
        source, target: Rows within each type.
        weight: Finite and not negative. Without it every edge weighs 1.
        notes: Receives a sentence for each kind of repair.
    """
    first, second = np.asarray(source, np.int32), np.asarray(target, np.int32)
    # Each pair is the two halves of one integer, so that one sort in place orders them all.
    halves = np.empty((len(first), 2), "<i4")
    pairs = halves.view("<i8")[:, 0]
    if source_type == target_type and not directed:
        np.minimum(first, second, out=halves[:, 1])
        np.maximum(first, second, out=halves[:, 0])
    else:
        halves[:, 1], halves[:, 0] = first, second
    if weight is None:
        pairs.sort()
        weights = np.broadcast_to(np.float32(1), len(pairs))
    else:
        order = np.argsort(pairs)
        pairs[:], weights = pairs[order], np.asarray(weight, np.float32)[order]
    fresh = np.ones(len(pairs), bool)
    np.not_equal(pairs[1:], pairs[:-1], out=fresh[1:])
    loop = halves[:, 0] == halves[:, 1] if source_type == target_type else np.zeros(len(pairs), bool)
    keep = fresh & ~loop
    zeros = 0
    if weight is not None:
        starts = np.flatnonzero(fresh)
        weights[starts] = np.maximum.reduceat(weights, starts)
        zeros = int(np.count_nonzero(keep & (weights == 0)))
        keep &= weights > 0
    kept = pairs[keep].view("<i4").reshape(-1, 2)
    weights = np.ones(len(kept), np.float32) if weight is None else weights[keep]
    relation = Relation(
        source_type, name, target_type, kept[:, 1].copy(), kept[:, 0].copy(), weights, directed
    )
    loops = np.count_nonzero(loop)
    repairs = {
        "edges of weight 0 dropped": zeros,
        "self-loops dropped": loops,
        "repeated edges merged": len(pairs) - len(kept) - loops - zeros,
    }
    if notes is not None:
        notes.extend(f"{relation.key}: {repair}: {count:,}." for repair, count in repairs.items() if count)
    return relation
