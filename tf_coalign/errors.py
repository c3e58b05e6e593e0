"""The errors that a user can act on. The command prints them as one message, without a traceback."""


class CoalignError(Exception):
    """A failure whose message says what went wrong and what to do."""


class InputError(CoalignError, ValueError):
    """A file, table or option that cannot be used. Names the file, line and cause where there are any."""


class TrainingError(CoalignError, RuntimeError):
    """Training that cannot start or go on."""


class ServingError(CoalignError, RuntimeError):
    """An export or a server that did not answer a request."""


def check_positive(**values: float) -> None:
    for name, value in values.items():
        if not value > 0:
            raise InputError(f"`{name}` must be positive. Received: {name}={value!r}")
