"""The public client for an export folder or a TF Serving server."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from tf_coalign.errors import InputError, ServingError
from tf_coalign.serving.clients.local import Local
from tf_coalign.serving.clients.rest import Rest
from tf_coalign.serving.clients.session import Session
from tf_coalign.serving.clients.transport import Transport, Version, VersionUnloaded
from tf_coalign.serving.description import KNOWN, NEW, SIMILAR, SIMILAR_TO_NEW, Arrays, Description, strings

TIMEOUT = 30.0
BATCH_SIZE = 256
ATTEMPTS = 5  # how often a call starts, if the server unloads its version each time


class Client:
    """Predicts with an export, in this process or on a server.

    Each call is answered wholly by the newest version at that time, unless the address names a version. Every
    table lists what was ignored or unknown in `table.attrs["notes"]`.

    Args:
        model: An export folder, `http://HOST:PORT/v1/models/NAME` or `grpc://HOST:PORT/NAME`.
        timeout: The seconds to wait for each of a server's answers.
        batch_size: The most instances in one request.

    Example:
        >>> Client("saved_models/papers").predict("new_papers.csv", "new_cites.csv")
    """

    def __init__(self, model: str | Path, *, timeout: float = TIMEOUT, batch_size: int = BATCH_SIZE) -> None:
        if not (timeout > 0 and batch_size > 0):
            raise InputError(
                f"`timeout` and `batch_size` must be positive. Received: {timeout}, {batch_size}."
            )
        self.batch_size, self._address = batch_size, str(model)
        self._transport = _connect(self._address, timeout)
        self._call(lambda session: None)  # fails now if there is no model

    @property
    def description(self) -> Description:
        """The classes, columns and inputs of the current version."""
        return self._call(lambda session: session.description)

    def lookup(self, ids: Iterable[Any], node_type: str | None = None) -> pd.DataFrame:
        """`id`, `label`, `probability` and `known`, as stored for nodes of the exported graph."""
        return self._for_known(KNOWN, ids, node_type)

    def predict(self, nodes: Any = None, edges: Any = None, *, encoding: str | None = None) -> pd.DataFrame:
        """`id`, `label`, `probability` and `unknown_neighbours` for new nodes, given as to `read_graph`."""
        return self._call(lambda session: session.for_new(NEW, nodes, edges, encoding))

    def similar(self, ids: Iterable[Any], node_type: str | None = None) -> pd.DataFrame:
        """`id`, `similar_id` and `score`: each id's nearest nodes, by the cosine of their embeddings."""
        return self._for_known(SIMILAR, ids, node_type)

    def similar_to_new(
        self, nodes: Any = None, edges: Any = None, *, encoding: str | None = None
    ) -> pd.DataFrame:
        """As `similar`, for new nodes that are given as to `predict`."""
        return self._call(lambda session: session.for_new(SIMILAR_TO_NEW, nodes, edges, encoding))

    def request(self, signature: str, inputs: Mapping[str, Any]) -> Arrays:
        """All outputs of a signature, such as `embedding`, for inputs with one row for each instance."""
        return self._call(lambda session: session.request(signature, inputs))

    def _for_known(self, signature: str, ids: Any, node_type: str | None) -> pd.DataFrame:
        ids = strings([ids] if isinstance(ids, str | int) else ids)
        return self._call(lambda session: session.for_known(signature, ids, node_type))

    def _call[T](self, work: Callable[[Session], T]) -> T:
        """Does `work` on the current version. If that goes meanwhile, all of it is done again on the next."""
        for _ in range(ATTEMPTS):
            with suppress(VersionUnloaded):
                version = self._transport.current()
                try:
                    result = work(Session(version, self._address, self.batch_size))
                except ServingError:
                    if not self._outdated(version):
                        raise
                else:
                    if not self._outdated(version):
                        return result
        raise ServingError(
            f"{self._address}: the server unloaded the model's version during each of {ATTEMPTS} attempts. "
            "Send fewer nodes in a call, or export less often."
        )

    def _outdated(self, version: Version) -> bool:
        """Whether requests that could not name their version may have reached one of another description."""
        return not version.pinned and self._transport.current().description != version.description


def _connect(model: str, timeout: float) -> Transport:
    if model.startswith(("grpc://", "grpcs://")):
        from tf_coalign.serving.clients.grpc import Grpc  # its messages are defined in TensorFlow

        return Grpc(model, timeout)
    return Rest(model, timeout) if "://" in model else Local(Path(model))
