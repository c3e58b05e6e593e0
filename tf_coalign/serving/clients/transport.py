"""What the client needs from a folder or a server: a way to keep a whole call on one version of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tf_coalign.errors import ServingError
from tf_coalign.serving.description import Arrays


class VersionUnloaded(ServingError):
    """The server no longer has the version that a call began with."""


@dataclass(frozen=True)
class Version:
    """One version of a model.

    Attributes:
        description: Its description, as JSON.
        send: Runs one of its signatures on a batch of inputs.
        pinned: False if the server did not name the version, so that `send` may reach a later one.
    """

    description: str | bytes
    send: Callable[[str, Arrays], Arrays]
    pinned: bool = True


class Transport(Protocol):
    def current(self) -> Version:
        """The version that the address names, or else the one that is served now."""


def description_in(outputs: Arrays, address: str) -> str:
    """The JSON in an answer of the `describe` signature."""
    match [values.tolist() for values in outputs.values()]:
        case [[str() as text]]:
            return text
    raise malformed(address, "its description is not one string")


def decode_strings(values: NDArray[Any]) -> NDArray[Any]:
    """TensorFlow's strings, which are UTF-8 bytes, as `str`. Other arrays pass through."""
    return np.asarray(np.frompyfunc(bytes.decode, 1, 1)(values)) if values.dtype == object else values


def malformed(address: str, cause: str) -> ServingError:
    return ServingError(f"{address}: the answer is malformed: {cause}.")
