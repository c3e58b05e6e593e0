"""The functions that users call. Each checks what it can before it imports TensorFlow."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tf_coalign import datasets
from tf_coalign.io.new_data.read import read_newer
from tf_coalign.io.read import read_tables
from tf_coalign.training.settings import COMPARED_MODELS, REPEATS, Settings

if TYPE_CHECKING:
    from tf_coalign.graph.graph import Graph
    from tf_coalign.training.run import Run


def read_graph(nodes: Any = None, edges: Any = None, *, like: Graph | None = None, **options: Any) -> Graph:
    """Reads, checks and encodes a graph.

    Args:
        nodes: A file, DataFrame, array or NetworkX graph; a mapping from node type to one; or a GraphTensor.
            Without it, the nodes are the edges' ends, and `labels` holds their labels.
        edges: The same, or a mapping from "source_type:name:target_type".
        like: An earlier graph. This one is encoded in the same way, so that its models can read it, and takes
            its labels and split from it by id.
        **options: `label`, and the others of `io.options.ReadOptions`.

    Example:
        >>> graph = read_graph("papers.csv", "cites.csv", label="topic")
        >>> graph = read_graph("results.csv", link=["driver", "team"], label="podium")
        >>> graph = read_graph(edges="ratings.csv", labels="known.csv", label="standing")
    """
    if type(nodes).__module__.startswith("tensorflow_gnn"):
        from tf_coalign.graph.from_tfgnn import to_frames

        nodes, own_edges = to_frames([nodes])
        edges = own_edges or None if edges is None else edges
    if like is not None:
        return like.with_tables(read_newer(like.tables, nodes, edges, **options))
    tables = read_tables(nodes, edges, **options)
    from tf_coalign.graph.graph import Graph

    return Graph(tables, seed=options.get("seed", 0))


def read_tfrecords(schema: str | Path, records: str | Path | Iterable[str | Path], **options: Any) -> Graph:
    """Reads TF-GNN's own files: a text-format schema and TFRecords of graphs. Options are `read_graph`'s."""
    from tf_coalign.graph.from_tfgnn import read_records, to_frames

    nodes, edges = to_frames(read_records(schema, records))
    return read_graph(nodes, edges or None, **options)


def load_dataset(name: str, *, seed: int = 0, **options: Any) -> Graph:
    """A public data set: "cora", "citeseer", "pubmed", "dblp" or "aminer". See `data.datasets.load_named`."""
    tables = datasets.load_named(name, seed=seed, **options)
    from tf_coalign.graph.graph import Graph

    return Graph(tables, seed=seed)


def read_aminer(folder: str | Path, *, seed: int = 0, **options: Any) -> Graph:
    """Papers and authors from a folder of AMiner's files. See `data.datasets.read_aminer`."""
    tables = datasets.read_aminer(folder, seed=seed, **options)
    from tf_coalign.graph.graph import Graph

    return Graph(tables, seed=seed)


def train(
    graph: Graph,
    model: Any = Settings.model,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    strategy: Any = None,
    callbacks: Sequence[Any] | None = None,
    verbose: bool = True,
    **settings: Any,
) -> Run:
    """What `tf-coalign train` does: searches for a model, fits, calibrates and scores.

    Args:
        model: A name, a subclass of `GraphModel`, or an instance, which trains as it was compiled.
        out: The run folder. Without one, nothing is written.
        resume, overwrite: Whether to continue, or to replace, a run that is in `out`.
        strategy: A `tf.distribute` strategy. Without one, the first GPU is used, or else the CPU.
        callbacks: Keras callbacks. They join the `fit` of each candidate, and see its validation scores.
        verbose: Whether to show progress.
        **settings: `preset`, `metric`, `class_weight`, `seed`, `updates`, `learning_rate`, `batch_size`,
            `fanout` and `options`. See `Settings`.
    """
    chosen = Settings(model, **settings)
    from tf_coalign.report import add_report
    from tf_coalign.training import training

    return training.train(
        graph,
        chosen,
        out=Path(out) if out else None,
        resume=resume,
        overwrite=overwrite,
        strategy=strategy,
        callbacks=callbacks or (),
        verbose=verbose,
        extras=add_report,
    )


def load_run(folder: str | Path) -> Run:
    """Opens a finished run folder."""
    from tf_coalign.training.folder import RunFolder

    RunFolder(Path(folder)).require_finished()
    from tf_coalign.training.run import Run

    return Run.load(folder)


def compare(
    graph: Graph, models: Sequence[Any] = COMPARED_MODELS, *, repeats: int = REPEATS, **settings: Any
) -> pd.DataFrame:
    """Scores and seconds of each model over the same splits, as means and standard deviations.

    Args:
        models: Names, or subclasses of `GraphModel`.
        **settings: As for `train`.
    """
    from tf_coalign.training import comparison

    return comparison.compare(graph, [Settings(model, **settings) for model in models], repeats)
