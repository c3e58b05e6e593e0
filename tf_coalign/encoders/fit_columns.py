"""Fits an encoder to each column, and balances the columns against each other."""

from collections import Counter
from collections.abc import Mapping

from tf_coalign.encoders.base import ColumnEncoder, TrainingColumn
from tf_coalign.encoders.inputs import raw_values
from tf_coalign.encoders.node_encoder import NodeEncoder
from tf_coalign.io.columns.kinds import column_kind, split_kind
from tf_coalign.io.tables import NodeTable

# By role, the length of one column's features beside a text or a vector, whose rows have length 1.
LENGTHS = {"number": 0.3, "category": 0.5}


def fit_encoders(nodes: Mapping[str, NodeTable], *, seed: int = 0) -> dict[str, NodeEncoder]:
    """Fits an encoder for each node type. The order of the rows does not matter; only Doc2Vec uses `seed`."""
    return {node_type: _fit_node_encoder(table, seed) for node_type, table in nodes.items()}


def _fit_node_encoder(table: NodeTable, seed: int) -> NodeEncoder:
    classes = {name: column_kind(column.kind).encoder_class() for name, column in table.columns.items()}

    def fit(name: str, length: float) -> ColumnEncoder:
        column = table.columns[name]
        kind, option = split_kind(column.kind)
        encoder = classes[name].fit(
            TrainingColumn(name, raw_values(column), length, seed, option, column.parts)
        )
        encoder.kind = kind
        return encoder

    scalars = {name: each.role for name, each in classes.items() if each.role in LENGTHS}
    encoders = {name: fit(name, 1.0) for name in classes if name not in scalars}
    has_content, sharing = any(encoder.width for encoder in encoders.values()), Counter(scalars.values())
    for name, role in scalars.items():
        length = min(LENGTHS[role], sharing[role] ** -0.5) if has_content else len(scalars) ** -0.5
        encoders[name] = fit(name, length)
    return NodeEncoder([encoders[name] for name in table.columns], table)
