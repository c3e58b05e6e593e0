"""Checks a model's options against its constructor, before a wrong one fails deep inside a trace."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, get_args

from tf_coalign.errors import InputError
from tf_coalign.models.base import GraphModel

KINDS = {int: (Integral, "a whole number"), float: (Real, "a number"), bool: (bool, "true or false")}


def check_options(model: type[GraphModel], options: Mapping[str, Any]) -> None:
    known = {name: parameter for name, parameter in model.options().items() if name != "seed"}
    for name, value in options.items():
        if name not in known:
            raise InputError(f"{model.__name__} has no option {name!r}. It has: {', '.join(sorted(known))}.")
        allowed = get_args(known[name].annotation) or (known[name].annotation,)
        for plain, (kind, words) in KINDS.items():
            if plain in allowed and type(value) not in allowed and not isinstance(value, kind):
                raise InputError(f"`{name}` must be {words}. Received: {value!r}.")
