"""TF Serving's REST interface, in its row format. No TensorFlow."""

import json
import re
import shlex
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote

import numpy as np
import requests
from numpy.typing import NDArray

from tf_coalign.errors import InputError, ServingError
from tf_coalign.serving.clients.transport import Version, VersionUnloaded, description_in
from tf_coalign.serving.description import DESCRIBE, ID, Arrays, strings

_MODEL_URL = (
    r"(?P<model>https?://[^/]+(/.*)?/v1/models/[^/:]+)((?P<version>/versions/\d+)|(?P<label>/labels/[^/:]+))?"
)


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
    """A model at `http://HOST:PORT/v1/models/NAME`, which may end in `/versions/N` or `/labels/LABEL`."""

    def __init__(self, address: str, timeout: float) -> None:
        self.address, self.timeout = address.rstrip("/").removesuffix(":predict"), timeout
        if not (parts := re.fullmatch(_MODEL_URL, self.address)):
            raise InputError(
                f"A REST address is like http://localhost:8501/v1/models/papers. Received: {address!r}."
            )
        self.parts, self.session = parts, requests.Session()
        self.session.headers["Content-Type"] = "application/json"

    def current(self) -> Version:
        """A REST reply does not name its version, so the server is asked first which one it serves."""
        number = None if self.parts["version"] else self._served_version()
        url = self.address if number is None else f"{self.parts['model']}/versions/{number}"
        description = description_in(self._predict(url, DESCRIBE, {ID: strings([""])}), self.address)
        pinned = number is not None or bool(self.parts["version"])
        return Version(description, partial(self._predict, url), pinned)

    def _served_version(self) -> int | None:
        """None if the server does not say, as behind a gateway that passes on only `:predict`."""
        labelled = self.parts["label"]  # The status endpoint ignores a label. That for metadata resolves it.
        response = self._http("GET", f"{self.address}/metadata" if labelled else self.address)
        with suppress(ValueError, LookupError, TypeError):
            if labelled:
                return int(response.json()["model_spec"]["version"])
            states = response.json()["model_version_status"]
            return max(int(entry["version"]) for entry in states if entry["state"] == "AVAILABLE")
        return None

    def _predict(self, url: str, signature: str, inputs: Arrays) -> Arrays:
        response = self._http("POST", f"{url}:predict", request_body(signature, inputs))
        try:
            answer = response.json()
            if "error" in answer:
                unloaded = response.status_code == requests.codes.not_found and url != self.address
                kind = VersionUnloaded if unloaded else ServingError
                raise kind(f"{self.address}: the server answered {response.status_code} ({answer['error']})")
            rows = answer["predictions"]
            if not isinstance(rows[0], dict):  # a signature's only output comes without its name
                return {"output": _array(rows)}
            return {name: _array([row[name] for row in rows]) for name in rows[0]}
        except (ValueError, LookupError, TypeError) as error:
            received = f"{response.status_code} {response.text[:200]!r}"
            raise ServingError(f"{self.address}: the answer is not TF Serving's: {received}") from error

    def _http(self, method: str, url: str, body: str | None = None) -> requests.Response:
        try:
            return self.session.request(method, url, data=body, timeout=self.timeout)
        except requests.Timeout as error:
            raise ServingError(f"{self.address}: no answer within {self.timeout:g} s.") from error
        except requests.RequestException as error:
            raise ServingError(
                f"{self.address}: cannot reach the server. Is REST running on this port? "
                f"({type(error).__name__})"
            ) from error


def _array(rows: list[object]) -> NDArray[Any]:
    """Rows of one shape that hold only strings, only numbers or only booleans."""
    values = np.array(rows, object)
    types = set(map(type, values.flat))
    if types == {str}:
        return values
    if not (types == {bool} or types <= {int, float}):
        raise TypeError(f"an output holds {types}")
    return np.array(rows)
