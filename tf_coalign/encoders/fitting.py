"""Chooses and fits a block for each column, and balances the blocks against each other."""

from collections.abc import Mapping

from tf_coalign.encoders.base import Block
from tf_coalign.encoders.categories import CategoryBlock
from tf_coalign.encoders.dates import DateBlock
from tf_coalign.encoders.doc2vec import fit_doc2vec
from tf_coalign.encoders.inputs import raw_values
from tf_coalign.encoders.node_encoder import NodeEncoder
from tf_coalign.encoders.numbers import NumberBlock
from tf_coalign.encoders.text import TextBlock
from tf_coalign.encoders.vectors import CountBlock, DenseBlock, is_count_like
from tf_coalign.io.tables import Column, NodeTable

# Row lengths of one column beside a text or a vector, whose rows have length 1.
NUMBER_LENGTH = 0.3
CATEGORY_LENGTH = 0.5

_SCALARS: dict[str, type[NumberBlock | CategoryBlock]] = {
    "number": NumberBlock,
    "date": DateBlock,
    "category": CategoryBlock,
}


def fit_encoders(nodes: Mapping[str, NodeTable], *, seed: int = 0) -> dict[str, NodeEncoder]:
    """Fits an encoder for each node type. The order of the rows does not matter; only Doc2Vec uses `seed`."""
    return {node_type: _fit_encoder(table, seed) for node_type, table in nodes.items()}


def _fit_encoder(table: NodeTable, seed: int) -> NodeEncoder:
    scalars = {name: column for name, column in table.columns.items() if column.kind in _SCALARS}
    blocks = {name: _fit_content(name, c, seed) for name, c in table.columns.items() if name not in scalars}
    has_content = any(block.width for block in blocks.values())
    categories = sum(column.kind == "category" for column in scalars.values())
    for name, column in scalars.items():
        if not has_content:
            length = len(scalars) ** -0.5
        elif column.kind == "category":
            length = min(CATEGORY_LENGTH, categories**-0.5)
        else:
            length = min(NUMBER_LENGTH, (len(scalars) - categories) ** -0.5)
        blocks[name] = _SCALARS[column.kind].fit(name, raw_values(column), length)
    return NodeEncoder([blocks[name] for name in table.columns])


def _fit_content(name: str, column: Column, seed: int) -> Block:
    values = raw_values(column)
    if column.kind == "text":
        return TextBlock.fit(name, values)
    if column.kind == "doc2vec":
        return fit_doc2vec(name, values, seed)
    names = list(column.parts) or [f"{name}[{index}]" for index in range(values.shape[1])]
    if column.kind == "vector" and is_count_like(values):
        return CountBlock.fit(name, values, names)
    return DenseBlock.fit(name, values, names)
