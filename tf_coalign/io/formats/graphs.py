"""NetworkX graphs, and the files that NetworkX reads: GraphML, GEXF and GML."""

import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.parsers import expat

import networkx as nx

from tf_coalign.errors import InputError
from tf_coalign.io.formats.decoding import read_bytes, read_utf8
from tf_coalign.io.formats.frames import from_records
from tf_coalign.io.formats.limits import check_brackets, check_nesting
from tf_coalign.io.formats.read_options import Request
from tf_coalign.io.raw_table import RawTable


def from_graph(graph: nx.Graph, name: str, edges: bool) -> RawTable:
    if edges:
        usual = graph.graph.get("edge_default", {})
        rows = [
            {**usual, **data, "source": str(u), "target": str(v)} for u, v, data in graph.edges(data=True)
        ]
        table = from_records(name, rows) if rows else RawTable.empty(name, "source", "target")
        return replace(table, place=lambda row: f"edge {rows[row]['source']!r} to {rows[row]['target']!r}")
    usual = graph.graph.get("node_default", {})
    rows = [{**usual, **data, "id": str(node)} for node, data in graph.nodes(data=True)]
    table = from_records(name, rows) if rows else RawTable.empty(name, "id")
    return replace(table, place=lambda row: f"node {rows[row]['id']!r}")


def read_graphml(path: Path, request: Request) -> RawTable:
    return from_graph(nx.read_graphml(_checked_xml(path)), str(path), request.edges)


def read_gexf(path: Path, request: Request) -> RawTable:
    graph = nx.read_gexf(_checked_xml(path))
    echoes_id = all(label in (None, node) for node, label in graph.nodes(data="label"))
    _forget(graph, ["viz", "label"] if echoes_id else ["viz"], ["viz", "id", "networkx_key"])
    return from_graph(graph, str(path), request.edges)


def read_gml(path: Path, request: Request) -> RawTable:
    """Labels are the ids, as in NetworkX, if every node has its own."""
    data, notes = read_utf8(path, request.encoding)
    check_brackets(path, data)
    text = data.decode()
    if not re.search(r"\bmultigraph\s+1", text):  # NetworkX would refuse an edge that is listed twice.
        text = re.sub(r"\bgraph\s*\[", r"\g<0> multigraph 1 ", text, count=1)
    graph = nx.parse_gml(text, label=None)
    labels = {node: str(label) for node, label in graph.nodes(data="label") if label not in (None, "")}
    named = len(set(labels.values())) == len(graph)
    _forget(graph, ["graphics", "LabelGraphics", *["label"] * named], ["graphics", "LabelGraphics", "id"])
    table = from_graph(nx.relabel_nodes(graph, labels) if named else graph, str(path), request.edges)
    return replace(table, notes=notes)


def _forget(graph: nx.Graph, of_nodes: list[str], of_edges: list[str]) -> None:
    """Removes attributes that only tell how to draw the graph, or that number its parts."""
    for items, keys in ((graph.nodes(data=True), of_nodes), (graph.edges(data=True), of_edges)):
        for *_, data in items:
            for key in keys:
                data.pop(key, None)


def _checked_xml(path: Path) -> io.BytesIO:
    data, depth = read_bytes(path), 0

    def step(levels: int) -> None:
        nonlocal depth
        check_nesting(path, depth := depth + levels)

    def refuse_entity(*_: Any) -> None:
        raise InputError(
            f"{path}, line {parser.CurrentLineNumber}: XML entities are not read. Remove this one."
        )

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = refuse_entity
    parser.StartElementHandler = lambda *_: step(1)
    parser.EndElementHandler = lambda _: step(-1)
    parser.Parse(data, True)
    return io.BytesIO(data)
