"""What an earlier release stored still opens, and gives the answers that it gave then."""

import shutil
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest

import tf_coalign as coalign

MODELS = ("content", "gcn", "cogl", "hane", "coalign", "mixed", "sceptical", "multilabel-doc2vec")
FIXTURES = {"1": [""], "1-models": MODELS, "2-models": ("gcn", "residual", "sceptical", "regression-forest")}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for name in FIXTURES:
        shutil.unpack_archive(Path(__file__).with_name(f"{name}.zip"), folder / name)
    return folder


@pytest.fixture(params=[f"{name}/{model}" for name, models in FIXTURES.items() for model in models])
def stored(request, unpacked):
    return unpacked / request.param


def assert_same(table, path, atol=1e-4):
    """Later releases may add columns."""
    then = pd.read_csv(path)
    pd.testing.assert_frame_equal(
        table[then.columns], then.fillna({"label": ""}), check_dtype=False, atol=atol
    )


def answers(export, folder):
    return coalign.Client(export).predict(folder / "new_papers.csv", folder / "new_cites.csv")


def test_a_run_predicts_and_exports(stored, tmp_path):
    run = coalign.load_run(stored / "run")
    assert_same(run.predictions(), stored / "run" / "predictions.csv")
    again = coalign.export(run.model, run.graph, tmp_path)
    assert_same(coalign.Client(again).lookup(run.graph.ids()), stored / "run" / "predictions.csv")
    # The export of the first fixture attached new nodes in a simpler way.
    assert_same(answers(again, stored), stored / "new.csv", atol=0.01 if stored.name == "1" else 1e-4)


def test_an_export_answers(stored):
    assert_same(answers(stored / "export", stored), stored / "new.csv")


@pytest.mark.parametrize("name", ["1-models/cogl", "1-models/sceptical", "2-models/sceptical"])
def test_a_keras_file_predicts_and_fits_on(unpacked, name):
    folder = unpacked / name
    model, graph = keras.saving.load_model(folder / "fitted.keras"), coalign.load_run(folder / "run").graph
    np.testing.assert_allclose(model(graph.tensor()), np.load(folder / "fitted.npy"), atol=1e-5)
    assert int(model.optimizer.iterations) == 20
    model.run_eagerly, model.jit_compile = True, False
    model.train_on_batch(graph.tensor("train"))
    assert int(model.optimizer.iterations) > 20


def test_an_ensemble_predicts(unpacked):
    folder = unpacked / "2-models/sceptical"
    model, graph = keras.saving.load_model(folder / "ensemble.keras"), coalign.load_run(folder / "run").graph
    np.testing.assert_allclose(model(graph.tensor()), np.load(folder / "ensemble.npy"), atol=1e-5)
