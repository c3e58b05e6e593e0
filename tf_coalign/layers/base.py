"""What all layers and models over a graph have in common."""

import functools
import inspect
import random
from typing import Any

import keras

from tf_coalign.graph.spec import GraphSpec
from tf_coalign.graph.view import spec_of, view_of
from tf_coalign.graph.view.plain import blank_view


class OverGraph:
    """Lets a Keras 3 layer or model take a GraphTensor as its first argument, and saves its options.

    Keras accepts a GraphTensor only by keyword and then infers no shapes, so weights are made in the
    constructor, from the spec. Every subclass is registered with Keras, and its config holds the arguments of
    its constructor.

    Args:
        spec: `graph.spec`, or a plain GraphTensor like those that will be passed.
        seed: For the initial weights. By default it follows `keras.utils.set_random_seed`.
    """

    spec: GraphSpec
    seed: int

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
        constructor: Any = cls.__init__

        @functools.wraps(constructor)
        def construct(self: OverGraph, *args: Any, **kwargs: Any) -> None:
            if type(self) is not cls:
                return constructor(self, *args, **kwargs)
            before, names = random.getstate(), list(inspect.signature(constructor).parameters)[1:]
            if kwargs.get("seed") is not None:
                random.seed(kwargs["seed"])  # from which stock Keras layers take their seeds
            try:
                constructor(self, *args, **kwargs)
                self._build_stock_layers()
            finally:
                if kwargs.get("seed") is not None:
                    random.setstate(before)
            defaults = {name: p.default for name, p in cls.options().items() if p.default is not p.empty}
            given = {**defaults, **dict(zip(names[1:], args[1:], strict=False)), **kwargs}
            self._arguments = functools.partial(dict, **given)  # Keras would track a dict
            return None

        vars(construct)["__signature__"] = inspect.signature(
            constructor
        )  # Keras does not look through `wraps`
        cls.__init__ = construct  # type: ignore[assignment, method-assign]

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
        """The named parameters of all constructors after the spec. A subclass's default wins."""
        found = {}
        for base in reversed(cls.__mro__):
            if issubclass(base, OverGraph):
                parameters = list(inspect.signature(base.__init__).parameters.values())[2:]
                found |= {p.name: p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
        return found

    def get_config(self) -> dict[str, Any]:
        layer: Any = self
        config = {**self._arguments(), "spec": self.spec.get_config()}
        if any(p.kind is p.VAR_KEYWORD for p in inspect.signature(type(self)).parameters.values()):
            config |= {"name": layer.name, "trainable": layer.trainable, "seed": self.seed}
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
