"""What an earlier release stored still opens, and gives the answers that it gave then."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import tf_coalign as coalign
from tf_coalign.training.folder import FORMAT


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"{request.param}.zip"), tmp_path)
    return tmp_path


def assert_same(table, path, atol=1e-4):
    pd.testing.assert_frame_equal(table, pd.read_csv(path), check_dtype=False, atol=atol)


def answers(export, folder):
    return coalign.Client(export).predict(folder / "new_papers.csv", folder / "new_cites.csv")


def test_a_run_predicts_and_exports(stored):
    run = coalign.load_run(stored / "run")
    assert_same(run.predictions(), stored / "run" / "predictions.csv")
    again = coalign.export(run.model, run.graph, stored / "again")
    known = coalign.Client(again).lookup(run.graph.ids()).drop(columns="known")
    assert_same(known, stored / "run" / "predictions.csv")
    # A new export attaches new nodes in today's way, which need not be that of the stored one.
    assert_same(answers(again, stored), stored / "new.csv", atol=0.01)


def test_an_export_answers(stored):
    assert_same(answers(stored / "export", stored), stored / "new.csv")
