"""A finished run: its graph and model, and their predictions, scores and embeddings."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.files import atomic
from tf_coalign.graph.graph import Graph
from tf_coalign.graph.storage import load_graph
from tf_coalign.io.output import write_csv
from tf_coalign.models.base import GraphModel
from tf_coalign.tasks.base import Predictions
from tf_coalign.training.folder import RunFolder, write_json
from tf_coalign.training.model_file import load_model, save_model


@dataclass
class Run:
    """What `coalign.train` returns and `coalign.load_run` opens. After `fit`, make one: `Run(graph, model)`.

    Attributes:
        metrics: As in `metrics.json`: `val`, `test`, `verdict`, `device` and more. See docs/runs.md.
        history: For each candidate, each epoch's losses and validation scores.
    """

    graph: Graph
    model: GraphModel
    metrics: dict[str, Any] = field(default_factory=dict)
    history: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    folder: Path | None = None

    @cached_property
    def outputs(self) -> dict[str, NDArray[Any]]:
        """`logits` and `embedding` of every node, by flat index."""
        return self.model.infer(self.graph.whole(content=self.model.serves_content))

    def answers(self, nodes: NDArray[Any]) -> Predictions:
        """The calibrated predictions for these flat indices, as the task's head names them."""
        return {
            name: values.numpy()
            for name, values in self.model.head.predict(self.outputs["logits"][nodes]).items()
        }

    def scores(self, split: str) -> dict[str, Any] | None:
        """A split's scores, or None if it is empty."""
        labels, nodes = self.graph.tables.labels, self.graph.nodes(split)
        if not len(nodes):
            return None
        return self.model.spec.task.scores(labels.matrix[nodes], self.answers(nodes), labels.unseen)

    def headline(self, split: str) -> dict[str, float]:
        """The few scores of a split in `metrics` that suit the task, and the one that chose the model."""
        names = (*self.model.spec.task.headline, self.metrics.get("metric", ""))
        return {name: self.metrics[split][name] for name in names if name in self.metrics[split]}

    def predictions(self) -> pd.DataFrame:
        """Each node of a labelled type: `id`, the task's columns, and `type` if there are several."""
        graph, nodes = self.graph, self.graph.nodes()
        frame = pd.DataFrame({"id": graph.ids(), **self.model.spec.task.columns(self.answers(nodes))})
        if len(graph.spec.labelled) > 1:
            sizes = [len(table) for table in graph.tables.nodes.values()]
            frame["type"] = np.repeat(list(graph.tables.nodes), sizes)[nodes]
        return frame

    def embeddings(self, node_type: str | None = None) -> pd.DataFrame:
        """One row for each node of a type, by default the labelled one, indexed by id."""
        tables, name = self.graph.tables, node_type or self.graph.spec.labelled[0]
        if name not in tables.nodes:
            raise InputError(f"The node types are {list(tables.nodes)}. Received: {name!r}.")
        vectors = self.outputs["embedding"][tables.span(name)]
        return pd.DataFrame(vectors, index=tables.nodes[name].ids.rename("id")).add_prefix("e")

    def save_embeddings(self, path: str | Path, node_type: str | None = None) -> None:
        """As CSV if the path ends so, and otherwise in word2vec's format: binary for `.bin`, else text.

        That format cannot hold a space in an id, and has an underscore in its place.
        """
        frame, path = self.embeddings(node_type), Path(path)
        if path.suffix.lower() == ".csv":
            write_csv(frame.reset_index(), path)
            return
        keys = frame.index.str.replace(r"\s", "_", regex=True)
        if keys.has_duplicates:
            raise InputError(f"Two ids would be {keys[keys.duplicated()][0]!r} for word2vec. Save as .csv.")
        binary = path.suffix.lower() == ".bin"
        with atomic(path) as draft, draft.open("wb") as file:
            file.write(f"{len(frame)} {frame.shape[1]}\n".encode())
            for key, vector in zip(keys, frame.to_numpy("<f4"), strict=True):
                values = vector.tobytes() if binary else " ".join(map(str, vector)).encode()
                file.write(key.encode() + b" " + values + b"\n")

    def write(self, folder: Path) -> None:
        """Writes the results into a run folder that has been started."""
        save_model(self.model, folder / "model.keras")
        write_csv(self.predictions(), folder / "predictions.csv")
        write_json(folder / "history.json", self.history)
        write_json(folder / "metrics.json", self.metrics)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Opens a run folder. Nothing in it can run code."""
        return replace(RunFolder(Path(folder)).read(cls._load), folder=Path(folder))

    @classmethod
    def _load(cls, folder: Path) -> Self:
        RunFolder(folder).require_finished()
        try:
            model = load_model(folder / "model.keras")
            metrics, history = (
                json.loads((folder / f"{name}.json").read_text("utf-8")) for name in ("metrics", "history")
            )
            return cls(load_graph(folder / "graph", model.spec), model, metrics, history, folder)
        except InputError, MemoryError:
            raise
        except Exception as error:  # Each of its file formats has its own ways to fail.
            cause = str(error).partition("\n")[0]
            raise InputError(f"{folder}: the run folder is damaged: {cause}") from error
