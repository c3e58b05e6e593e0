"""Scripts that regenerate the measured figures. Run each as `python -m benchmarks.<name> --help`."""

import os
import sys

ENVIRONMENT = dict(os.environ)  # for child processes, which must not inherit what is set below

if sys.argv[:1] == ["-m"]:  # A script is starting, and has not yet imported TensorFlow.
    from tf_coalign.cli.process import configure

    configure()
