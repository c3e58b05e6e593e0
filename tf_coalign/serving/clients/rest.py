"""TF Serving's REST interface, in its row format. No TensorFlow."""

import json
import re
import shlex
from urllib.parse import quote

import numpy as np
import requests

from tf_coalign.errors import InputError, ServingError
from tf_coalign.serving.description import Arrays

_MODEL_URL = r"https?://[^/]+(/.*)?/v1/models/[^/:]+(/versions/\d+|/labels/[^/:]+)?"


def request_body(signature: str, inputs: Arrays) -> str:
    """A missing number goes as `NaN`, which is not JSON but which TF Serving reads."""
    rows = zip(*(values.tolist() for values in inputs.values()), strict=True)
    return json.dumps(
        {"signature_name": signature, "instances": [dict(zip(inputs, r, strict=True)) for r in rows]}
    )


def curl(model: str, signature: str, inputs: Arrays) -> str:
    """The shell command that sends this request to a local server."""
    url = f"http://localhost:8501/v1/models/{quote(model)}:predict"
    return shlex.join(["curl", url, "-d", request_body(signature, inputs)])


class Rest:
    """A model at `http://HOST:PORT/v1/models/NAME[/versions/N]`."""

    def __init__(self, address: str, timeout: float) -> None:
        self.address, self.timeout = address.rstrip("/").removesuffix(":predict"), timeout
        if not re.fullmatch(_MODEL_URL, self.address):
            raise InputError(
                f"A REST address is like http://localhost:8501/v1/models/papers. Received: {address!r}."
            )
        self.session = requests.Session()
        self.session.headers["Content-Type"] = "application/json"

    def __call__(self, signature: str, inputs: Arrays) -> Arrays:
        try:
            response = self.session.post(
                f"{self.address}:predict", request_body(signature, inputs), timeout=self.timeout
            )
        except requests.Timeout as error:
            raise ServingError(f"{self.address}: no answer within {self.timeout:g} s.") from error
        except requests.RequestException as error:
            raise ServingError(
                f"{self.address}: cannot reach the server. Is REST running on this port? "
                f"({type(error).__name__})"
            ) from error
        try:
            answer = response.json()
            if "error" in answer:
                raise ServingError(
                    f"{self.address}: the server answered {response.status_code} ({answer['error']})"
                )
            rows = answer["predictions"]
            if not isinstance(rows[0], dict):  # a signature's only output comes without its name
                return {"output": _array(rows)}
            return {name: _array([row[name] for row in rows]) for name in rows[0]}
        except (ValueError, LookupError, TypeError) as error:
            received = f"{response.status_code} {response.text[:200]!r}"
            raise ServingError(f"{self.address}: the answer is not TF Serving's: {received}") from error


def _array(rows: list[object]) -> np.ndarray:
    values = np.array(rows, object)
    return values if isinstance(values.flat[0], str) else np.array(rows)
