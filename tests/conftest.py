import gc
import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tf_coalign.cli import process

# Compiling is most of the tests' time, and their graphs are too small for optimised code to pay.
os.environ.setdefault("XLA_FLAGS", f"{process.XLA_FLAGS} --xla_backend_optimization_level=0")
gc.set_threshold(process.COLLECT_EVERY // 5)
# As the command does. A test that calls it would otherwise leave later subprocesses rounding in another way.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The slowest file starts first, so that parallel workers end together."""
    items.sort(key=lambda item: item.path.name != "test_replicas.py")


@pytest.fixture(scope="session")
def data_folder():
    """The folder of public benchmark data. Tests that ask for it skip without it."""
    folder = os.environ.get("TF_COALIGN_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the benchmark data: set TF_COALIGN_DATA to its folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["TF_COALIGN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def example_files():
    folder = Path(__file__).parents[1] / "examples"
    return folder / "papers.csv", folder / "cites.csv"


@pytest.fixture(scope="session")
def example_graph(example_files):
    import tf_coalign

    return tf_coalign.read_graph(*example_files, label="topic")


@pytest.fixture
def eager():
    """Compiles nothing. For a few steps on a tiny graph, that is the faster way."""
    import tensorflow as tf

    tf.config.run_functions_eagerly(True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Even though the `tf.config.experimental_run_functions_eagerly`")
        yield
    tf.config.run_functions_eagerly(False)


@pytest.fixture(scope="session")
def fresh_python():
    """Runs Python in a new process, without the variables that importing the package has set in this one."""

    def run(*arguments, prefix=(), **variables):
        ours = ("TF_CPP", "TF_ENABLE", "TF_USE", "TF2_", "TF_CPU", "TF_FORCE", "TF_NUM", "OMP_NUM")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(ours)}
        return subprocess.run(
            [*prefix, sys.executable, *map(str, arguments)],
            env={**inherited, "PYTHONPATH": str(Path(__file__).parents[1]), **variables},
            capture_output=True,
            text=True,
            timeout=1200,
        )

    return run


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes, with its line ends untouched, and returns the path."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
