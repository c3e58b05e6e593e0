"""A finished run: its graph, its model and what they give."""

import json
import zipfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.files import atomic
from tf_coalign.graph.graph import Graph
from tf_coalign.graph.storage import load_graph
from tf_coalign.io.output import join_labels, write_csv
from tf_coalign.models import MODELS, GraphModel
from tf_coalign.training.folder import RunFolder, write_json
from tf_coalign.training.scores import score_split


@dataclass
class Run:
    """What `coalign.train` returns and `coalign.load_run` opens. After `fit`, make one: `Run(graph, model)`.

    Attributes:
        metrics: As in `metrics.json`: `val`, `test`, `seconds`, `verdict` and `candidates`.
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
        return self.model.infer(self.graph.whole(content=self.model.reads_content))

    @cached_property
    def probabilities(self) -> NDArray[np.float32]:
        """Calibrated, by flat index. Columns follow `graph.spec.classes`."""
        return self.model.calibration(self.outputs["logits"]).numpy()

    def decisions(self, nodes: NDArray[Any]) -> NDArray[np.bool_]:
        """The classes given to these nodes, as a boolean matrix."""
        return self.model.calibration.decide(self.probabilities[nodes]).numpy()

    def scores(self, split: str) -> dict[str, Any] | None:
        """A split's scores, or None if it is empty."""
        labels, nodes = self.graph.tables.labels, self.graph.nodes(split)
        if not len(nodes):
            return None
        truth, names = labels.matrix[nodes].toarray(), (*labels.classes, *labels.unseen)
        return score_split(
            truth, self.probabilities[nodes], self.decisions(nodes), names, multi_label=labels.multi_label
        )

    def headline(self, split: str) -> dict[str, float]:
        """The few scores of a split in `metrics` that suit the kind of target."""
        many = self.graph.spec.multi_label
        names = ["micro_f1", "macro_f1", "average_precision"] if many else ["accuracy", "macro_f1"]
        return {name: self.metrics[split][name] for name in names}

    def predictions(self) -> pd.DataFrame:
        """Each node of a labelled type: `id`, `label`, `probability`, and `type` if there are several."""
        graph, nodes = self.graph, self.graph.nodes()
        label, probability = join_labels(graph.spec.classes, self.decisions(nodes), self.probabilities[nodes])
        frame = pd.DataFrame({"id": graph.ids(), "label": label, "probability": probability})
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
        folder = Path(folder)
        RunFolder(folder).require_finished()
        try:
            model = _load_model(folder / "model.keras")
            metrics, history = (
                json.loads((folder / f"{name}.json").read_text("utf-8")) for name in ("metrics", "history")
            )
            return cls(load_graph(folder / "graph", model.spec), model, metrics, history, folder)
        except InputError, MemoryError:
            raise
        except Exception as error:  # Each of its file formats has its own ways to fail.
            cause = str(error).partition("\n")[0]
            raise InputError(f"{folder}: the run folder is damaged: {cause}") from error


def save_model(model: GraphModel, path: Path) -> None:
    with atomic(path) as draft:
        model.save(draft)


def _load_model(path: Path) -> GraphModel:
    """Keras's safe mode still makes any Keras object that a file names. A run needs only a few."""
    ours = [keras.saving.get_registered_name(cls) for cls in MODELS.values()]
    allowed = {
        ("Adam", "keras.optimizers"),
        ("__tuple__", None),
        *((name.rpartition(">")[2], name) for name in ours),
    }

    def allow(entry: dict[str, Any]) -> None:
        home = entry.get("registered_name") or entry.get("module")
        if "class_name" in entry and (entry["class_name"], home) not in allowed:
            raise ValueError(f"{path.name} asks for {entry['class_name']!r}, which no run holds")

    with zipfile.ZipFile(path) as archive:
        if damaged := archive.testzip():
            raise ValueError(f"{damaged} in {path.name} fails its checksum")
        json.loads(archive.read("config.json"), object_hook=allow)
    return keras.saving.load_model(path, safe_mode=True)
