"""Stores small runs with their answers: `python tests/formats/make.py tests/formats/N-models.zip`.

Run it once for each new format, with that format's code. Never replace a fixture that has been released.
Each folder in the archive has `run`, `export`, the tables of some new nodes, and their answers in `new.csv`.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import tf_coalign as coalign

EXAMPLES = Path(__file__).parents[2] / "examples"
PAPERS, CITES, NEW_PAPERS, NEW_CITES = (
    pd.read_csv(EXAMPLES / f"{name}.csv") for name in ("papers", "cites", "new_papers", "new_cites")
)


def with_more_columns(papers):
    year = papers["year"]
    return papers.assign(era=np.where(year < 2018, "Early", "late"), day=year.astype(str) + "-03-01")


def store(folder, model, *, papers=PAPERS[:60], new=NEW_PAPERS, options=None, **reading):
    graph = coalign.read_graph(papers, CITES, drop_unknown_edges=True, **{"label": "topic", **reading})
    run = coalign.train(graph, model, out=folder / "run", updates=40, options=options or {})
    shutil.rmtree(folder / "run" / "logs")  # their names hold the machine's
    (folder / "run" / "report.html").unlink()
    new.to_csv(folder / "new_papers.csv", index=False)
    NEW_CITES.to_csv(folder / "new_cites.csv", index=False)
    client = coalign.Client(coalign.export(run.model, graph, folder / "export"))
    client.predict(folder / "new_papers.csv", folder / "new_cites.csv").to_csv(
        folder / "new.csv", index=False
    )
    return graph


def store_fitted(folder, graph, model):
    """A `.keras` file from `fit`, which holds the state of its optimizers."""
    model.compile()
    model.fit(graph.dataset("train"), epochs=2, verbose=0)
    model.save(folder / "fitted.keras")
    np.save(folder / "fitted.npy", model.predict(graph.dataset("all")))


def store_all(root):
    """The models of format 2. Those of `1-models.zip` were stored by this file as it was then."""
    small = {"hidden": 8}
    store(root / "gcn", "gcn", options=small)
    store(root / "residual", "residual", options=small)
    graph = store(root / "sceptical", "coalign", options={"recipe": "sceptical"})
    store_fitted(
        root / "sceptical", graph, coalign.CoAlign(graph.spec, recipe=["blended", "sceptical"], seed=0)
    )
    papers = with_more_columns(PAPERS[:60]).drop(columns="topic")
    papers["price"] = np.exp((papers["year"] - 2010) / 4 + papers["title"].str.len() / 20)
    new = with_more_columns(NEW_PAPERS)
    store(
        root / "regression-forest",
        "aggregates",
        papers=papers,
        new=new,
        options={**small, "forest": 0.5},
        label="price",
    )
    runs = [coalign.load_run(root / name / "run") for name in ("residual", "sceptical")]
    ensemble = coalign.Ensemble(graph.spec, members=[run.model for run in runs], factors=[0.4, 0.6], seed=0)
    ensemble.save(root / "sceptical" / "ensemble.keras")
    np.save(root / "sceptical" / "ensemble.npy", ensemble(graph.tensor()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        store_all(Path(scratch))
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", scratch)
