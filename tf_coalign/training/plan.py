"""Chooses between the whole graph and sampled batches, and refuses work that cannot fit in memory."""

from dataclasses import dataclass
from typing import Any

import scipy.sparse as sp

from tf_coalign.arrays import is_large
from tf_coalign.errors import InputError, TrainingError
from tf_coalign.graph.batches.loader import FANOUT
from tf_coalign.graph.batches.sampler import CONTENT_HOPS
from tf_coalign.graph.content_knn.knn import CONTENT_NEIGHBOURS
from tf_coalign.graph.graph import Graph
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.models.keras_api import STEPS_PER_EXECUTION, GraphTrainer
from tf_coalign.models.recipe import has_many_labels
from tf_coalign.training.devices import ON_THE_CPU, free_memory, on_gpu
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
    """Whether a model trains on the whole graph or on sampled batches, and how often it is validated.

    Attributes:
        batch_size: The seeds in a sampled batch, or None for the whole graph.
        fanout: The neighbours that are sampled at each hop.
        epoch: The updates between two validations.
    """

    batch_size: int | None
    fanout: tuple[int, ...]
    epoch: int


def stored_values(graph: Graph, *, content: bool) -> float:
    """The graph's size, as a step's time goes by it: edges and non-zero features, dense ones discounted."""
    features = sum(
        matrix.nnz if sp.issparse(matrix) else matrix.size / DENSE_DISCOUNT
        for matrix in graph.features.values()
    )
    edges = sum(2 * len(relation.source) for relation in graph.tables.relations)
    return features + edges + content * CONTENT_NEIGHBOURS * len(graph.nodes())


def precomputes(model: Any) -> bool:
    """Whether a model, or its class, makes its inputs from the whole graph once, and so cannot be sampled."""
    kind: Any = model if isinstance(model, type) else type(model)
    return kind.precompute is not GraphTrainer.precompute


def memory_needed(graph: Graph, model: Any, settings: Settings, *, sampled: bool) -> float:
    """An estimate of the bytes that training takes on the device, besides the tables on the host."""
    nodes, width = graph.tables.node_count, model.state_width + graph.spec.task.width
    states = 4.0 * nodes * width * (5 if sampled or precomputes(model) else 20)
    all_pairs = 4.0 * nodes**2 * (settings.options.get("pairs") == "all")
    large = sum(matrix.size for matrix in graph.features.values() if is_large(matrix))
    values = stored_values(graph, content=model.reads_content) - large / DENSE_DISCOUNT
    return 40 * values + 8.0 * large * (not sampled and not precomputes(model)) + states + all_pairs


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
    """Samples if the user asks, under replicas, or if the whole graph is too slow or does not fit.

    Args:
        model: A subclass of `GraphModel`, or an instance.
    """
    free, content = free_memory(), model.reads_content
    batch_size, fanout = CONTENT_BATCH if content else DEFAULT_BATCH
    if precomputes(model):
        if settings.batch_size or settings.fanout or replicas > 1:
            raise InputError(
                f"The model {settings.model_name!r} computes its inputs from the whole graph, on one device. "
                "Leave out --batch-size, --fanout and --all-gpus, or choose another model."
            )
        sampled = False
    elif settings.batch_size is not None:
        batch_size, sampled = settings.batch_size, settings.batch_size > 0
    else:
        large = stored_values(graph, content=content) > model.whole_graph_up_to
        large |= any(map(is_large, graph.features.values()))  # which stay on disk
        asked = settings.fanout is not None or replicas > 1
        sampled = asked or large or memory_needed(graph, model, settings, sampled=False) > free
    if (needed := memory_needed(graph, model, settings, sampled=sampled)) > free:
        fewer = sampled or precomputes(model)
        way = "Use fewer nodes or classes, or --model gcn" if fewer else "Pass --batch-size 512"
        where, other = (" on the GPU", ON_THE_CPU) if on_gpu() else ("", "use a machine with more memory")
        raise TrainingError(
            f"Training needs about {needed / GIB:.1f} GiB, and {free / GIB:.1f} GiB is free{where}. "
            f"{way}, or {other}."
        )
    if not sampled:
        return Plan(None, (), model.updates_per_epoch)
    if model.needs_deep_sampling and not has_many_labels(graph.spec):
        seeds = batch_size + min(batch_size, graph.spec.train_count)
        fanout = max(fanout, far_fanout(graph.spec, seeds), key=len)
    executions = round(
        min(graph.spec.train_count / (batch_size * replicas), LONGEST_EPOCH) / STEPS_PER_EXECUTION
    )
    return Plan(batch_size, tuple(settings.fanout or fanout), max(1, executions) * STEPS_PER_EXECUTION)
