"""Choosing, naming and planning for a GPU. The cards and NVIDIA's driver are fakes."""

import os
import sys
from types import SimpleNamespace

import pynvml
import pytest
import tensorflow as tf

import tf_coalign as coalign
from tests.small_graphs import plain_graph
from tf_coalign.cli import threads
from tf_coalign.training import devices, plan
from tf_coalign.training.distribution import default_strategy
from tf_coalign.training.settings import Settings


@pytest.fixture
def cards(monkeypatch):
    """Installs cards of these names, and returns the list of those that TensorFlow may use."""

    def install(*names, limit=2**34, used=0):
        visible, config = list(names), tf.config
        monkeypatch.setattr(config, "list_physical_devices", lambda kind: list(names))
        monkeypatch.setattr(config, "get_visible_devices", lambda kind: visible)
        monkeypatch.setattr(
            config, "set_visible_devices", lambda some, _: visible.__setitem__(slice(9), some)
        )
        monkeypatch.setattr(config, "get_logical_device_configuration", lambda card: None)
        monkeypatch.setattr(config.experimental, "get_device_details", lambda card: {"device_name": card})
        monkeypatch.setattr(config.experimental, "get_memory_info", {"GPU:0": {"current": used}}.get)
        monkeypatch.setattr(devices, "_memory_limit", {"GPU:0": limit}.get)
        monkeypatch.setattr(devices, "current_device", lambda: tf.DeviceSpec.from_string("/device:GPU:0"))
        return visible

    return install


@pytest.fixture
def driver(monkeypatch):
    """NVIDIA's driver, with one card."""
    fakes = {"Init": None, "Shutdown": None, "DeviceGetHandleByIndex": 0, "DeviceGetName": "NVIDIA L4"}
    for name, answer in fakes.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", lambda *_, answer=answer: answer)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_a_second_gpu_is_used_only_when_asked(cards, monkeypatch):
    monkeypatch.setattr(tf.distribute, "MirroredStrategy", lambda: "mirrored")
    visible = cards("L4", "T4")
    assert devices.select_gpus(all_gpus=True) is None
    assert default_strategy() == "mirrored"
    assert "first of 2 GPUs. Pass --all-gpus" in devices.select_gpus(all_gpus=False)
    assert visible == ["L4"]
    assert default_strategy() is tf.distribute.get_strategy()


def test_devices_are_named(cards):
    with tf.device("CPU"):
        assert devices.describe_devices(tf.distribute.get_strategy()).startswith("CPU (")
    cards("L4", "T4", "T4")
    assert devices.describe_devices(tf.distribute.get_strategy()) == "GPU (L4)"
    names = SimpleNamespace(worker_devices=[f"/device:GPU:{number}" for number in range(3)])
    mirrored = SimpleNamespace(num_replicas_in_sync=3, extended=names)
    assert devices.describe_devices(mirrored) == "3 replicas on GPU (L4) and GPU (T4)"


@pytest.mark.usefixtures("driver")
@pytest.mark.parametrize(("platform", "advice"), [("linux", "tensorflow[and-cuda]"), ("win32", "WSL 2")])
def test_a_card_that_tensorflow_lacks_gets_one_line(cards, monkeypatch, platform, advice):
    cards()
    monkeypatch.setattr(sys, "platform", platform)
    (line,) = devices.select_gpus(all_gpus=False).splitlines()
    assert "NVIDIA L4" in line and advice in line


@pytest.mark.usefixtures("driver")
@pytest.mark.parametrize("case", ["usable", "hidden", "no driver"])
def test_otherwise_nothing_is_said(cards, monkeypatch, case):
    def missing():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    cards(*["NVIDIA L4"] * (case == "usable"))
    if case == "hidden":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    if case == "no driver":
        monkeypatch.setattr(pynvml, "nvmlInit", missing)
    assert devices.select_gpus(all_gpus=False) is None


def test_tensorflow_tells_a_devices_limit():
    assert devices._memory_limit("CPU:0") > 2**20


def test_the_cards_memory_decides_the_plan(cards, monkeypatch):
    graph, settings = plain_graph(), Settings("gcn")
    whole, sampled = (plan.memory_needed(graph, coalign.GCN, settings, sampled=way) for way in (False, True))
    monkeypatch.setattr(devices, "available_memory", lambda: 0)
    cards("L4", limit=whole)
    assert plan.make_plan(graph, coalign.GCN, settings).batch_size is None
    monkeypatch.setattr(devices, "available_memory", lambda: 2**40)
    cards("L4", limit=whole, used=1)
    assert plan.make_plan(graph, coalign.GCN, settings).batch_size
    with pytest.raises(coalign.TrainingError, match=r"free on the GPU\. Pass --batch-size 512"):
        plan.make_plan(graph, coalign.GCN, Settings("gcn", batch_size=0))
    cards("L4", limit=sampled - 1)
    with pytest.raises(coalign.TrainingError, match="CUDA_VISIBLE_DEVICES=-1"):
        plan.make_plan(graph, coalign.GCN, settings)


@pytest.mark.parametrize(
    ("error", "batch_size", "way"),
    [
        (tf.errors.ResourceExhaustedError(None, None, "OOM when allocating"), None, "Pass --batch-size 512"),
        (tf.errors.InternalError(None, None, "Dst tensor is not initialized."), 8, "a smaller --batch-size"),
    ],
)
def test_running_out_gives_the_way_out(monkeypatch, error, batch_size, way):
    def fit(*_, **__):
        raise error

    monkeypatch.setattr(devices, "on_gpu", lambda: True)
    monkeypatch.setattr(coalign.GCN, "fit", fit)
    with pytest.raises(coalign.TrainingError, match=f"The GPU ran out of memory.*{way}.*on the CPU"):
        coalign.train(plain_graph(), "gcn", batch_size=batch_size)


def test_another_internal_error_is_not_called_a_lack_of_memory():
    with pytest.raises(tf.errors.InternalError), devices.explaining_out_of_memory(sampled=False):
        raise tf.errors.InternalError(None, None, "libdevice not found")


def test_a_quota_sizes_the_thread_pools(fresh_python):
    script = """
import os, sys
from tf_coalign import cli
os.process_cpu_count, cli.threads.core_count = lambda: 64, lambda: 1
sys.argv[1:] = ["train", "--out", "unused", "--preset", "none"]
try:
    cli.main()
except SystemExit:
    import faiss, pyarrow, threadpoolctl
    pools = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    print(*pools, pyarrow.cpu_count(), faiss.omp_get_max_threads(), os.environ["TF_NUM_INTRAOP_THREADS"])
"""
    done = fresh_python("-c", script)
    assert done.stdout.split() == ["1"] * 4, done.stderr


@pytest.mark.parametrize(("quota", "expected"), [(4, "4"), (64, None)])
def test_a_users_thread_count_and_an_unlimited_machine_are_left_alone(monkeypatch, quota, expected):
    monkeypatch.setattr(os, "environ", {"OMP_NUM_THREADS": "7"})
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr(threads, "core_count", lambda: quota)
    threads.limit_threads()
    assert (os.environ["OMP_NUM_THREADS"], os.environ.get("TF_NUM_INTRAOP_THREADS")) == ("7", expected)
