"""Settings of the whole process. They belong to the command: importing the package changes none of them."""

import gc
import logging
import os
import sys
import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tf_coalign.io.tables import Tables

# The older code generator for the CPU compiles in about half the time, to code that is as fast.
XLA_FLAGS = "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=true"
COLLECT_EVERY = 1_000_000  # objects. By default, collections take a fifth of importing and tracing


def configure() -> None:
    """Quiets the libraries. Call it before TensorFlow is imported. A variable that the user has set stays."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # oneDNN announces itself whatever the log level. XLA, which runs our steps, does not use its operations.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # idle BLAS threads would spin for a while
    os.environ.setdefault("XLA_FLAGS", XLA_FLAGS)
    gc.set_threshold(COLLECT_EVERY)
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).addFilter(lambda record: record.levelno >= logging.ERROR)
    if not sys.warnoptions:
        warnings.filterwarnings("ignore", module=r"(?!tf_coalign)")


def pool_buffers(tables: Tables) -> None:
    """Lets TensorFlow keep its buffers, if the graph is small. It reads this once, at its first operation.

    Otherwise the system zeroes a step's memory anew at every step, which takes up to a third of its time.
    """
    if not tables.is_large:
        os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
