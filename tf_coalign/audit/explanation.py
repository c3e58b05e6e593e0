"""Why one node got its class or value."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tf_coalign.audit.context import AuditContext
from tf_coalign.audit.influence import Influence, influence
from tf_coalign.errors import InputError
from tf_coalign.tasks.panels import rounded
from tf_coalign.training.run import Run


@dataclass(frozen=True)
class Explanation:
    """What moved a node toward its answer, or away from it, the strongest first.

    An `effect` estimates how far the class's log odds, or the value, would fall without that input.

    Attributes:
        label, probability: The class and its probability. For regression, the value and None.
        neighbours: `id`, `effect`, `relation`, `type` and the predicted `class` or `value` of its neighbours.
        features: `feature`, `effect`, `column`, `type`, and `where` it occurs: "own" for the node itself, or
            "nearby" for all other nodes together.
        summary: The answer in a sentence.
    """

    id: Any
    label: str | float
    probability: float | None
    neighbours: pd.DataFrame
    features: pd.DataFrame
    summary: str

    def __str__(self) -> str:
        parts = [self.summary]
        for title, frame in [("Neighbours", self.neighbours), ("Features", self.features)]:
            table = frame.to_string(
                index=False, formatters={"effect": "{:+.3f}".format}, float_format=rounded, na_rep=""
            )
            parts.append(f"{title}\n{table}" if len(frame) else f"{title}: none has an effect.")
        return "\n\n".join(parts)


def explanation(
    run: Run, node: Any, node_type: str | None, label: str | None, top: int | None
) -> Explanation:
    context, (node_type, row) = AuditContext(run), _find(run, node, node_type)
    claim = context.task.claim(run.answers(np.array([run.graph.tables.span(node_type).start + row])), label)
    found = influence(run, node_type, row, claim.column)
    neighbours, features = (_strongest(table(context, found), top) for table in (_neighbours, _features))
    return Explanation(node, claim.label, claim.probability, neighbours, features, f"{node} {claim.text}.")


def _find(run: Run, node: Any, node_type: str | None) -> tuple[str, int]:
    types = run.graph.spec.labelled
    if node_type not in (None, *types):
        raise InputError(f"The model predicts for nodes of the types {list(types)}. Received: {node_type!r}.")
    rows = {name: run.graph.tables.nodes[name].ids.get_indexer([str(node)])[0] for name in types}
    found = [(name, row) for name, row in rows.items() if row >= 0 and node_type in (None, name)]
    if not found:
        raise InputError(f"No node of type {node_type or ' or '.join(types)} has the id {str(node)!r}.")
    if len(found) > 1:
        raise InputError(
            f"Nodes of several types have the id {str(node)!r}. Name one of {list(dict(found))}."
        )
    return found[0]


def _neighbours(context: AuditContext, found: Influence) -> pd.DataFrame:
    nodes, effects = (np.concatenate(part) for part in zip((np.zeros(0, int), []), *found.edges, strict=True))
    names = np.array([edge_set.relation for edge_set in context.graph.spec.edge_sets], object)
    relations = np.repeat(names, [len(part) for part, _ in found.edges])
    columns = {"id": context.ids[nodes], "effect": effects, "relation": relations}
    frame = pd.DataFrame(
        {**columns, "type": context.types(nodes), context.task.noun: context.predicted(nodes)}
    )
    keys = list(frame.columns.drop("effect"))
    return frame.groupby(keys, as_index=False, dropna=False).sum()[frame.columns]


def _features(context: AuditContext, found: Influence) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame(
            {
                "feature": encoder.names,
                "effect": effects[name],
                "column": encoder.columns,
                "type": name,
                "where": where,
            }
        )
        for where, effects in [("own", found.own), ("nearby", found.nearby)]
        for name, encoder in context.graph.encoders.items()
    )


def _strongest(frame: pd.DataFrame, top: int | None) -> pd.DataFrame:
    moved = frame[frame["effect"] != 0]
    return moved.sort_values("effect", key=abs, ascending=False, kind="stable", ignore_index=True)[:top]
