"""TensorBoard: the curves of a search, and embeddings in the projector."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tensorboard.plugins import projector

from tf_coalign.graph.graph import Graph
from tf_coalign.training.trials import Trial

PROJECTED_NODES = 10_000  # the projector samples beyond this anyway


class Curves:
    """Writes each trial's losses and scores as a TensorBoard run of its own, by update."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.writers: dict[str, tf.summary.SummaryWriter] = {}

    def add_epoch(self, trial: Trial) -> None:
        name, scalars = trial.name, trial.history[-1]
        try:
            if name not in self.writers:
                folder = self.folder / quote(name, safe=" ()").replace(".", "%2E")  # one folder a name
                self.writers[name] = tf.summary.create_file_writer(str(folder))
            with self.writers[name].as_default(step=trial.done):  # flushes when it ends
                for tag in scalars.keys() - {"updates", "collapsed", "stopped"}:
                    tf.summary.scalar(tag, scalars[tag])
        except tf.errors.OpError as error:
            raise OSError(None, error.message.rpartition("; ")[2], str(self.folder)) from error


def write_projector(folder: Path, graph: Graph, embeddings: NDArray[Any]) -> None:
    """Writes the embeddings, ids and labels of the nodes of the labelled types.

    Args:
        embeddings: `[nodes, width]`, for all nodes by flat index.
    """
    nodes, labels = graph.nodes(), graph.tables.labels
    shown = np.sort(np.random.default_rng(0).permutation(len(nodes))[:PROJECTED_NODES])
    texts = graph.spec.task.spell(labels.matrix[nodes[shown]], labels.unseen)
    rows = [[text or "(none)", node_id] for node_id, text in zip(graph.ids()[shown], texts, strict=True)]
    folder.mkdir(parents=True, exist_ok=True)
    lines = ["\t".join(" ".join(cell.split()) for cell in row) for row in [["label", "id"], *rows]]
    (folder / "metadata.tsv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    np.savetxt(folder / "embeddings.tsv", embeddings[nodes[shown]], fmt="%.4g", delimiter="\t")
    config = projector.ProjectorConfig()
    config.embeddings.add(tensor_name="nodes", tensor_path="embeddings.tsv", metadata_path="metadata.tsv")
    projector.visualize_embeddings(str(folder), config)


class EmbeddingProjector(keras.callbacks.Callback):
    """At the end of `fit`, puts the nodes' embeddings and labels into TensorBoard's projector.

    List it after a callback that restores the best weights.
    """

    def __init__(self, graph: Graph, log_dir: str | Path = "logs") -> None:
        super().__init__()
        self.graph, self.log_dir = graph, Path(log_dir)

    def on_train_end(self, logs: Any = None) -> None:
        outputs = self.model.infer(self.graph.whole(content=self.model.serves_content))
        write_projector(self.log_dir, self.graph, outputs["embedding"])
