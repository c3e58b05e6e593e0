"""Chooses between the whole graph and sampled batches, and refuses work that cannot fit in memory."""

from dataclasses import dataclass
from typing import Any

import scipy.sparse as sp

from tf_coalign.arrays import is_large
from tf_coalign.errors import TrainingError
from tf_coalign.graph.batches.loader import FANOUT
from tf_coalign.graph.batches.sampler import CONTENT_HOPS
from tf_coalign.graph.graph import Graph
from tf_coalign.graph.neighbours.knn import CONTENT_NEIGHBOURS
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.models.recipe import has_many_labels
from tf_coalign.models.trainer import STEPS_PER_EXECUTION
from tf_coalign.resources import available_memory
from tf_coalign.training.settings import Settings

GIB = 2**30
CONTENT_BATCH = (256, (10, 3))  # for models that also sample content neighbours
FAR_FANOUT = (10, 5, 3, 2)  # for recipes that spread a few labels over many hops
FAR_NODES = 300_000  # the most that its last hop may reach, counting repeats
DEFAULT_BATCH: tuple[int, tuple[int, ...]] = (512, FANOUT)
DENSE_DISCOUNT = 16  # dense features that cost as much as one sparse one
LONGEST_EPOCH = 100  # updates


@dataclass(frozen=True)
class Plan:
    """How a run goes through the graph.

    Attributes:
        batch_size: None for the whole graph.
        epoch: The updates between two validations.
    """

    batch_size: int | None
    fanout: tuple[int, ...]
    epoch: int


def stored_values(graph: Graph, *, content: bool) -> float:
    """Edges and non-zero features, to which a step's time is in proportion. Dense ones cost less."""
    features = sum(
        matrix.nnz if sp.issparse(matrix) else matrix.size / DENSE_DISCOUNT
        for matrix in graph.features.values()
    )
    edges = sum(2 * len(relation.source) for relation in graph.tables.relations)
    return features + edges + content * CONTENT_NEIGHBOURS * len(graph.nodes())


def memory_needed(graph: Graph, model: Any, settings: Settings, *, sampled: bool) -> float:
    """An estimate, in bytes, of what training adds to the graph that is already in memory."""
    nodes, width = graph.tables.node_count, model.state_width + graph.spec.task.width
    states = 4.0 * nodes * width * (5 if sampled else 20)
    all_pairs = 4.0 * nodes**2 * (settings.options.get("pairs") == "all")
    large = sum(matrix.size for matrix in graph.features.values() if is_large(matrix))
    values = stored_values(graph, content=model.reads_content) - large / DENSE_DISCOUNT
    return 40 * values + 8.0 * large * (not sampled) + states + all_pairs


def far_fanout(spec: GraphSpec, seeds: int) -> tuple[int, ...]:
    """As many hops of `FAR_FANOUT` as a batch has room for, which may be none."""
    reached = float(seeds)
    for hop, count in enumerate(FAR_FANOUT):
        edges = (
            sum(min(count, way.degree) for way in spec.edge_sets if way.target_type == name)
            for name in spec.widths
        )
        reached *= max(edges) + count * (hop < CONTENT_HOPS)
        if reached > FAR_NODES:
            return FAR_FANOUT[:hop]
    return FAR_FANOUT


def make_plan(graph: Graph, model: Any, settings: Settings, replicas: int = 1) -> Plan:
    """`model` is a subclass of `GraphModel`, or an instance."""
    free = available_memory()
    content = model.reads_content
    batch_size, fanout = CONTENT_BATCH if content else DEFAULT_BATCH
    work = stored_values(graph, content=content)
    if settings.batch_size is not None:
        batch_size, sampled = settings.batch_size, settings.batch_size > 0
    else:
        large = work > model.whole_graph_up_to
        asked = settings.fanout is not None or replicas > 1
        sampled = asked or large or memory_needed(graph, model, settings, sampled=False) > free
    if (needed := memory_needed(graph, model, settings, sampled=sampled)) > free:
        way = (
            "Use fewer nodes or classes, --model gcn, or more memory."
            if sampled
            else "Pass --batch-size 512."
        )
        raise TrainingError(
            f"Training needs about {needed / GIB:.1f} GiB, and {free / GIB:.1f} GiB is free. {way}"
        )
    if not sampled:
        return Plan(None, (), model.updates_per_epoch)
    if model.smooths_far and not has_many_labels(graph.spec):
        seeds = batch_size + min(batch_size, graph.spec.train_count)
        fanout = max(fanout, far_fanout(graph.spec, seeds), key=len)
    executions = round(
        min(graph.spec.train_count / (batch_size * replicas), LONGEST_EPOCH) / STEPS_PER_EXECUTION
    )
    return Plan(batch_size, tuple(settings.fanout or fanout), max(1, executions) * STEPS_PER_EXECUTION)
