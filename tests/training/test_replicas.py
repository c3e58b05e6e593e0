"""A second device, two devices at once, and two workers."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import tf_coalign as coalign
from tf_coalign.training.checkpoint import Checkpoint
from tf_coalign.training.distribution import default_strategy

CHECKS = Path(__file__).with_name("on_replicas.py")
# Workers listen on every interface, so they get a network of their own that has only the loopback.
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c"]
AS_THE_COMMAND = {"TF_ENABLE_ONEDNN_OPTS": "0"}  # oneDNN would round the uninterrupted run in another way
TWO_WORKERS = """
ip link set lo up
for task in 0 1; do
    export TF_CONFIG='{"cluster": {"worker": ["127.0.0.1:7000", "127.0.0.1:7001"]},
                       "task": {"type": "worker", "index": '$task'}}'
    (timeout -s KILL 1100 "$@" > "$LOGS/$task.out" 2> "$LOGS/$task.err"; echo $? > "$LOGS/$task.code") &
done
wait
"""


def test_two_devices(fresh_python, example_files, tmp_path):
    done = fresh_python(CHECKS, *example_files, tmp_path)
    assert done.returncode == 0, done.stderr
    assert coalign.load_run(tmp_path / "chief" / "coalign").model.jit_compile


def test_two_workers_resume_after_one_is_killed(fresh_python, example_files, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "ip link set lo up"]).returncode:
        pytest.skip("needs `unshare`, `ip` and the right to make a network namespace")

    def on_both(*arguments):
        prefix = [*ISOLATED, TWO_WORKERS, "sh"]
        fresh_python(*arguments, prefix=prefix, LOGS=str(tmp_path), no_proxy="127.0.0.1", **AS_THE_COMMAND)
        return [
            [(tmp_path / f"{task}.{part}").read_text() for task in (0, 1)] for part in ("code", "out", "err")
        ]

    out, whole, (nodes, edges) = tmp_path / "run", tmp_path / "chief" / "whole", example_files
    command = ["train", "--nodes", nodes, "--edges", edges, "--label", "topic", "--out", out]
    command += ["--model", "gcn", "--updates", 40, "--batch-size", 36, "--fanout", "3,3"]
    codes, _, errors = on_both(CHECKS, nodes, edges, tmp_path, *command)
    assert list(map(int, codes)) == [1, 128 + signal.SIGKILL], errors
    assert "Error: Lost a worker. To go on, start all workers again with --resume." in errors[0]
    assert not (tmp_path / "other").exists()
    assert Checkpoint.load(out / "checkpoint.npz").epochs["gcn"][-1]["updates"] == 20

    codes, printed, errors = on_both("-m", "tf_coalign", *command, "--resume")
    assert list(map(int, codes)) == [0, 0], errors
    assert [f"Wrote {out}" in text for text in printed] == [True, False]
    assert "Device: 2 replicas on CPU" in printed[0]
    for name in ("predictions.csv", "history.json"):
        assert (out / name).read_text() == (whole / name).read_text()


def test_a_wrong_tf_config_is_explained(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", "{cluster")
    with pytest.raises(coalign.InputError, match="TF_CONFIG does not describe a cluster"):
        default_strategy()
