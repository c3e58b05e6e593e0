"""The command that serves one export with TF Serving's official image."""

import csv
import io
import re
import shlex
from pathlib import Path

PORTS = (8500, 8501)  # gRPC and REST


def model_name(folder: Path) -> str:
    """The folder's name, in characters that are safe in a URL and in the image's unquoted start script."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", folder.resolve().name).strip("_.-") or "model"


def serve_command(folder: Path) -> str:
    """For a POSIX shell. The image serves `/models/$MODEL_NAME`, and needs no config file for that.

    TF Serving has no authentication, so its ports are published on loopback only.
    """
    name, source, mount = model_name(folder), str(folder.resolve()), io.StringIO()
    source += "/" * source[-1].isspace()  # Docker may refuse a value that ends in a space.
    # Docker reads --mount as a CSV record. Its -v could not take a path with a colon.
    csv.writer(mount).writerow(["type=bind", f"source={source}", f"target=/models/{name}", "readonly"])
    ports = [word for port in PORTS for word in ("-p", f"127.0.0.1:{port}:{port}")]
    options = [*ports, "--mount", mount.getvalue().rstrip(), "-e", f"MODEL_NAME={name}"]
    return shlex.join(["docker", "run", "--rm", *options, "tensorflow/serving"])
