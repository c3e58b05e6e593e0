"""Sizes the libraries' thread pools for a container."""

import os

from tf_coalign.resources import core_count


def limit_threads() -> None:
    """Call it before NumPy, Arrow or TensorFlow is imported. A variable that the user has set stays.

    Each library starts a thread for every core of the host. Under a CPU quota, those threads use up the
    quota in a moment, and then all of them wait.
    """
    if (cores := core_count()) < (os.process_cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(cores))  # BLAS, Arrow, faiss and scikit-learn read it
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(cores))
        # At least two, so that the sampler's operations can run beside a step's.
        os.environ.setdefault("TF_NUM_INTEROP_THREADS", str(max(cores, 2)))
