"""Memory and core limits, read from made-up cgroup trees."""

import os
import sys

import proclimits
import psutil
import pytest

from tf_coalign import resources

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")
MB = 2**20


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Puts this process into the group `/pod/job` of a tree with the given files."""

    def enter(version, files):
        root = tmp_path / "cgroup"
        (root / "pod" / "job").mkdir(parents=True)
        for name, content in files.items():
            (root / name).write_text(f"{content}\n")
        group, mount = {
            1: ("1:memory,cpu,cpuacct:/pod/job", "cgroup cgroup rw,memory,cpu,cpuacct"),
            2: ("0::/pod/job", "cgroup2 cgroup2 rw"),
        }[version]
        for name, text in {"CGROUP": group, "MOUNTINFO": f"30 20 0:26 / {root} rw - {mount}"}.items():
            (tmp_path / name).write_text(f"{text}\n")
            monkeypatch.setattr(f"proclimits._cgroup._PROC_SELF_{name}", tmp_path / name)
        proclimits.clear_cache()

    yield enter
    proclimits.clear_cache()


@pytest.mark.parametrize("level", ["pod", "pod/job"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_containers_limits_count(container, version, level):
    files = {
        1: {
            "memory.limit_in_bytes": 200 * MB,
            "memory.usage_in_bytes": 150 * MB,
            "memory.stat": f"total_inactive_file {30 * MB}",
            "cpu.cfs_quota_us": 50_000,
            "cpu.cfs_period_us": 100_000,
        },
        2: {
            "memory.max": 200 * MB,
            "memory.current": 150 * MB,
            "memory.stat": f"inactive_file {30 * MB}",
            "cpu.max": "50000 100000",
        },
    }[version]
    container(version, {f"{level}/{name}": content for name, content in files.items()})
    assert resources.total_memory() == 200 * MB
    assert resources.available_memory() == 80 * MB
    assert resources.core_count() == 1


def test_without_limits_the_machine_counts(container):
    container(2, {"pod/job/memory.max": "max", "pod/job/memory.current": MB, "pod/job/cpu.max": "max 100000"})
    assert resources.total_memory() == psutil.virtual_memory().total
    assert 0 < resources.available_memory() <= resources.total_memory()
    assert resources.core_count() == len(os.sched_getaffinity(0))
