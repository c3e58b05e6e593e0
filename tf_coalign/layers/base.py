"""What all layers and models over a graph have in common."""

import functools
import inspect
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any

import keras

from tf_coalign.graph.spec import GraphSpec
from tf_coalign.graph.view import spec_of, view_of
from tf_coalign.graph.view.plain import blank_view


class OverGraph:
    """Lets a Keras 3 layer or model take a GraphTensor as its first argument, and saves its options.

    Keras infers no shapes from a GraphTensor, so weights are made in the
    constructor, from the spec. Every subclass is registered with Keras, and its config holds the arguments of
    its constructor.

    Args:
        spec: `graph.spec`, or a plain GraphTensor like those that will be passed.
        seed: For the initial weights. By default it follows `keras.utils.set_random_seed`.
    """

    spec: GraphSpec
    seed: int
    _arguments: Mapping[str, Any]  # not a dict, in which Keras would look for sublayers

    def __init__(self, spec: Any, *, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.spec = spec_of(spec)
        self.seed = random.randrange(2**31) if seed is None else seed
        self._seeds = random.Random(self.seed)
        self.built = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        ours = cls.__module__.startswith("tf_coalign.")
        keras.saving.register_keras_serializable("tf_coalign" if ours else "Custom")(cls)
        cls.__init__ = _recording(cls, cls.__init__)  # type: ignore[method-assign]

    def __call__(self, graph: Any, *args: Any, **kwargs: Any) -> Any:
        layer: Any = super()
        names = list(inspect.signature(self.call).parameters)  # type: ignore[attr-defined]
        return layer.__call__(**dict(zip(names, [view_of(graph, self.spec), *args], strict=False)), **kwargs)

    def next_seed(self) -> int:
        """A seed for one initializer or sublayer."""
        return self._seeds.randrange(2**31)

    def add_kernel(self, name: str, *shape: int) -> keras.Variable:
        """A Glorot-uniform weight. Weight decay applies to it if its name starts with "kernel"."""
        layer: Any = self
        return layer.add_weight(
            shape=shape, initializer=keras.initializers.GlorotUniform(self.next_seed()), name=name
        )

    @classmethod
    def options(cls) -> dict[str, inspect.Parameter]:
        """The arguments after the spec: this constructor's, and those that it passes on by `**kwargs`."""
        found: dict[str, inspect.Parameter] = {}
        for base in filter(lambda base: issubclass(base, OverGraph), cls.__mro__):
            parameters = list(inspect.signature(base).parameters.values())[1:]
            found = {p.name: p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)} | found
            if not _takes_kwargs(base):
                break
        return found

    def get_config(self) -> dict[str, Any]:
        layer: Any = self
        config = {**self._arguments, "spec": self.spec.get_config(), "seed": self.seed}
        if all(_takes_kwargs(base) for base in type(self).__mro__ if issubclass(base, OverGraph)):
            config |= {"name": layer.name, "trainable": layer.trainable}
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        options = {name: value for name, value in config.items() if name != "spec"}
        return cls(spec_of(config["spec"]), **keras.saving.deserialize_keras_object(options))

    def _build_stock_layers(self) -> None:
        """A model makes the weights of layers such as `Dense` now, by one pass over a blank graph."""
        model: Any = self
        if isinstance(self, keras.Model) and not all(layer.built for layer in model._flatten_layers()):
            self(blank_view(self.spec))


def _takes_kwargs(cls: type) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(cls).parameters.values())


@contextmanager
def _seeding_stock_layers(seed: int | None) -> Iterator[None]:
    """Layers such as `Dense` take their seeds from Python's generator, which is put back afterwards."""
    before = random.getstate()
    if seed is not None:
        random.seed(seed)
    try:
        yield
    finally:
        if seed is not None:
            random.setstate(before)


def _recording(cls: type[OverGraph], constructor: Callable[..., None]) -> Any:
    """A constructor that keeps its arguments for `get_config`, and always takes a `seed`.

    Defaults that were used are kept too, so that a saved model does not change when a default does.
    """
    signature = inspect.signature(constructor)

    @functools.wraps(constructor)
    def construct(self: OverGraph, *args: Any, **kwargs: Any) -> None:
        given = dict(zip(list(signature.parameters)[1:], args, strict=False)) | kwargs
        defaults = {
            name: parameter.default
            for name, parameter in signature.parameters.items()
            if parameter.default is not parameter.empty and name not in given and name in self.options()
        }
        if type(self) is not cls:
            vars(self)["_arguments"] = MappingProxyType({**defaults, **self._arguments})
            return constructor(self, *args, **kwargs)
        given.pop(list(signature.parameters)[1], None)  # the spec
        vars(self)["_arguments"] = MappingProxyType(defaults | given)  # Keras has not initialised it yet
        if "seed" not in self.options():
            kwargs.pop("seed", None)
        with _seeding_stock_layers(given.get("seed")):
            constructor(self, *args, **kwargs)
            self._build_stock_layers()
        if given.get("seed") is not None:
            self.seed = given["seed"]
        return None

    vars(construct)["__signature__"] = signature  # Keras does not look through `wraps`
    return construct


class GraphLayer(OverGraph, keras.layers.Layer):
    """A layer called as `layer(graph, ...)`, whose `call` gets the graph as a `GraphView`.

    The graph is a GraphTensor of `graph.dataset`, or a plain one with `tfgnn.HIDDEN_STATE` on its node sets.
    States are `[nodes, width]`, through all node types in the order of `spec.widths`.

    Example:
        >>> class Smooth(coalign.layers.GraphLayer):
        ...     def call(self, graph, states):
        ...         return (states + graph.neighbour_mean(states)) / 2
        >>> Smooth(graph_tensor)(graph_tensor, tf.ones([4, 2])).shape
        TensorShape([4, 2])
    """
