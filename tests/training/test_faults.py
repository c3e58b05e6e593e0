"""Refusals, full disks, NaN, and run folders that are damaged or not one's own."""

import json
import resource
import shutil
import zipfile

import keras
import numpy as np
import pandas as pd
import pytest

import tf_coalign as coalign
from tf_coalign.training import monitoring, training
from tf_coalign.training.folder import FORMAT
from tf_coalign.training.settings import Settings

pytestmark = pytest.mark.usefixtures("eager")
QUICK = {"model": "content", "updates": 2}


@pytest.fixture(scope="module")
def original(example_graph, tmp_path_factory):
    return coalign.train(example_graph, out=tmp_path_factory.mktemp("run"), **QUICK)


@pytest.fixture
def finished(original, tmp_path):
    return shutil.copytree(original.folder, tmp_path / "run")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit_json(path, **changes):
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


def edit_model(path, **changes):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["config.json"] = json.dumps({**json.loads(members["config.json"]), **changes})
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_a_run_opens_as_it_was(original, finished):
    run = coalign.load_run(finished)
    pd.testing.assert_frame_equal(run.predictions(), original.predictions(), atol=1e-6)
    assert run.metrics == json.loads(json.dumps(original.metrics))
    np.testing.assert_equal(run.graph.spec.weightings, original.graph.spec.weightings)


def test_a_finished_run_is_replaced_only_when_asked(example_graph, original, finished):
    (finished / "notes.txt").write_text("mine")
    (finished / "wrong_edges.csv").write_text("of the earlier model")
    before = contents(finished)
    with pytest.raises(coalign.InputError, match=r"a finished run\. Pass --overwrite"):
        coalign.train(example_graph, out=finished, **QUICK)
    assert coalign.train(example_graph, out=finished, resume=True, **QUICK).history == original.history
    with pytest.raises(coalign.InputError, match="no option 'depth'"):
        coalign.train(example_graph, out=finished, overwrite=True, options={"depth": 1}, **QUICK)
    assert contents(finished) == before

    coalign.train(coalign.load_run(finished).graph, out=finished, overwrite=True, seed=1, **QUICK)
    assert coalign.load_run(finished).metrics["seed"] == 1
    assert (finished / "notes.txt").read_text() == "mine"
    assert not (finished / "wrong_edges.csv").exists()


def test_resume_refuses_changed_inputs(example_graph, example_files, finished):
    edit_json(finished / "run.json", finished=False)
    papers, cites = example_files
    one_edge_less = coalign.read_graph(papers, pd.read_csv(cites)[1:], label="topic")
    for graph, changes, named in [
        (one_edge_less, {}, "data"),
        (example_graph, {"seed": 1, "model": "gcn"}, "model and seed"),
        (example_graph, {"options": {"hidden": 4}}, "options"),
    ]:
        with pytest.raises(
            coalign.InputError, match=f"cannot resume, because the run began with other {named}"
        ):
            coalign.train(graph, out=finished, resume=True, **{**QUICK, **changes})
    with pytest.raises(coalign.InputError, match=r"an unfinished run\. Pass --resume"):
        coalign.train(example_graph, out=finished, **QUICK)
    (finished / "checkpoint.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(coalign.InputError, match="checkpoint is damaged"):
        coalign.train(example_graph, out=finished, resume=True, **QUICK)


@pytest.mark.parametrize("way", ["resume", "overwrite"])
def test_a_second_training_is_kept_out(example_graph, tmp_path, way):
    def second(run):
        with pytest.raises(coalign.InputError, match="another training is writing"):
            coalign.train(example_graph, out=tmp_path, **{way: True}, **QUICK)

    first = training.train(example_graph, Settings(**QUICK), out=tmp_path, extras=second)
    assert coalign.load_run(tmp_path).history == first.history


def test_the_working_directory_can_be_the_run_folder(example_graph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    coalign.train(example_graph, out=".", **QUICK)
    assert len(coalign.load_run(".").predictions()) == 300


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"options": {"hidden": 2.5}}, "`hidden` must be a whole number"),
        ({"options": {"dropout": "half"}}, "`dropout` must be a number"),
        ({"options": {"dropout": 1}}, "`dropout` must be at least 0 and below 1"),
        ({"fanout": (5, 0)}, "`fanout`"),
        ({"metric": "rmse"}, "the metrics are"),
        ({"preset": "slow"}, "The preset must be"),
        ({"model": "coalign", "options": {"recipe": "none"}}, "`recipe` must be one of"),
        ({"learning_rate": 1e30}, "NaN or infinite.*learning rate"),
    ],
)
def test_refusals_and_nan_leave_nothing(example_graph, tmp_path, changes, message):
    with pytest.raises(coalign.CoalignError, match=message):
        coalign.train(example_graph, out=tmp_path / "runs" / "first", **{**QUICK, **changes})
    assert not any(tmp_path.iterdir())


def test_other_folders_and_files_are_left_alone(example_graph, tmp_path):
    (tmp_path / "logs").write_text("mine")
    for out, message in [(tmp_path, "holds other files"), (tmp_path / "logs" / "run", "this is a file")]:
        with pytest.raises(coalign.InputError, match=message):
            coalign.train(example_graph, out=out, overwrite=True, **QUICK)
    assert contents(tmp_path) == {tmp_path / "logs": b"mine"}


@pytest.mark.usefixtures("short_epochs")
@pytest.mark.parametrize(("room", "named"), [(2000, "checkpoint.npz"), (0, "logs")])
def test_a_full_disk_leaves_the_earlier_checkpoint(example_graph, tmp_path, monkeypatch, room, named):
    """After the first checkpoint, the system refuses to let any file grow beyond `room` bytes."""
    save, limits, earlier = monitoring.save_checkpoint, resource.getrlimit(resource.RLIMIT_FSIZE), []

    def save_and_fill(path, *state):
        save(path, *state)
        earlier.append(path.read_bytes())
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))

    monkeypatch.setattr(monitoring, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(monitoring, "save_checkpoint", save_and_fill)
    with pytest.raises(OSError, match="File too large") as caught:
        try:
            coalign.train(example_graph, "content", updates=4, out=tmp_path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.filename == str(tmp_path / named)
    assert earlier == [(tmp_path / "checkpoint.npz").read_bytes()]
    assert not list(tmp_path.glob(".staging*"))


def test_a_newer_format_is_refused(finished):
    edit_json(finished / "run.json", format=FORMAT + 1)
    with pytest.raises(coalign.InputError, match=f"and this release reads {FORMAT}. Upgrade"):
        coalign.load_run(finished)


def test_any_file_cut_short_or_lost_is_named_as_damage(finished):
    needed = [*finished.glob("*.json"), finished / "model.keras", *(finished / "graph").rglob("*.*")]
    assert len(needed) > 12
    for path in needed:
        whole = path.read_bytes()
        path.write_bytes(whole[: len(whole) // 2])
        with pytest.raises(coalign.InputError, match=r"damaged|Cannot load"):
            coalign.load_run(finished)
        path.unlink()
        with pytest.raises(coalign.InputError, match=str(finished)):
            coalign.load_run(finished)
        path.write_bytes(whole)


def test_changed_weights_and_another_graphs_model_are_refused(example_files, finished):
    path = finished / "model.keras"
    changed = bytearray(path.read_bytes())
    changed[len(changed) // 2] ^= 1
    path.write_bytes(changed)
    with pytest.raises(coalign.InputError, match="checksum"):
        coalign.load_run(finished)
    coalign.GCN(coalign.read_graph(*example_files, label="topic", drop="year").spec).save(path)
    with pytest.raises(coalign.InputError, match="trained on another graph"):
        coalign.load_run(finished)


@pytest.mark.parametrize("place", ["model", "optimizer"])
@pytest.mark.parametrize("kind", ["module", "function", "lambda", "layer"])
def test_a_tampered_model_runs_no_code(finished, monkeypatch, place, kind):
    marker = finished / "ran"
    code = f"open({str(marker)!r}, 'w').close()"
    (finished / "planted.py").write_text(code)
    monkeypatch.syspath_prepend(finished)
    with pytest.warns(UserWarning, match="lambda"):
        pickled = keras.saving.serialize_keras_object(lambda *_: exec(code))
    planted = {
        "module": {"module": "planted", "class_name": "Adam", "config": {}},
        "function": {"module": "planted", "class_name": "function", "config": "run"},
        "lambda": pickled,
        "layer": {"module": "keras.layers", "class_name": "TFSMLayer", "config": {"filepath": str(finished)}},
    }[kind] | {"registered_name": None}
    edit_model(
        finished / "model.keras", **(planted if place == "model" else {"compile_config": {place: planted}})
    )
    with pytest.raises(coalign.InputError, match="which no run holds"):
        coalign.load_run(finished)
    with pytest.raises((TypeError, ValueError)):
        keras.saving.load_model(finished / "model.keras")
    assert not marker.exists()


def test_a_run_holds_no_pickles_and_reads_none(finished):
    for path in contents(finished):
        assert not path.read_bytes().startswith(b"\x80"), path
        if path.suffix in (".npy", ".npz"):
            arrays = np.load(path, allow_pickle=False)
            assert path.suffix == ".npy" or dict(arrays)
    for path in finished.glob("graph/features_*"):
        path.unlink()
    np.save(finished / "graph" / "features_0.npy", np.full((300, 49), None), allow_pickle=True)
    with pytest.raises(coalign.InputError, match="Python objects"):
        coalign.load_run(finished)
