"""The scripts in `pipelines/`."""

import re
import runpy
import sys
from pathlib import Path

import pytest

from tests.optional import need

PIPELINES = Path(__file__).parents[2] / "pipelines"


@pytest.fixture
def accuracy_of(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        runpy.run_path(str(PIPELINES / script), run_name="__main__")
        return float(re.search(r"Test accuracy: (\S+)", capsys.readouterr().out)[1])

    return run


def test_fit_cogl(accuracy_of, tmp_path):
    assert accuracy_of("fit_cogl.py", "--epochs", "10") > 0.8
    assert (tmp_path / "saved_models/fit_cogl/1/saved_model.pb").exists()
    assert (tmp_path / "runs/fit_cogl/logs/projector_config.pbtxt").exists()


def test_own_model(accuracy_of, tmp_path):
    assert accuracy_of("own_model.py", "--updates", "40") > 0.8
    assert (tmp_path / "saved_models/own_model/1/saved_model.pb").exists()


def test_fit_aminer(accuracy_of, tmp_path):
    gensim = need("gensim")
    for field, words in [("graphs", "short path cycle tree"), ("sound", "soft echo noise pitch")]:
        records = [
            f"#*{words} {n}\n#@Ada {field}{n % 4},Bo {field}\n#c{field}\n"
            f"#index{field}{n}\n#%{field}{n // 2}\n\n"
            for n in range(20)
        ]
        (tmp_path / f"{field}.txt").write_text("".join(records))
    assert accuracy_of("fit_aminer.py", ".", "--epochs", "2") == 1
    authors = gensim.models.KeyedVectors.load_word2vec_format(tmp_path / "runs/fit_aminer/author.w2v")
    assert authors.vectors.shape == (10, 256)
    assert authors.similarity("Ada_sound0", "Bo_sound") > authors.similarity("Ada_sound0", "Bo_graphs")
