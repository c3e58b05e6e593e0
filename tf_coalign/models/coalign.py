"""CoAlign: smoothing over a blend of the given edges, weighted by trust, and a content graph.

Its parts resemble published work: the smoothing is APPNP's (Gasteiger et al., 2019), node dropout with a
consistency loss is GRAND's (Feng et al., 2020), distribution alignment is ReMixMatch's (Berthelot et al.,
2020), and trust is close to GNNGuard (Zhang and Zitnik, 2020). Two graphs with shared weights come from CoGL,
and a projection for each node type from HANE.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import tensorflow as tf

from tf_coalign.errors import InputError
from tf_coalign.graph.view import GraphView
from tf_coalign.graph.view.inductive import gcn_adjacency
from tf_coalign.graph.view.normalised import NormalisedAdjacency, Propagation
from tf_coalign.layers.content_graph import ContentAffinity
from tf_coalign.layers.content_length import ContentLength
from tf_coalign.layers.convolution import GraphConvolution
from tf_coalign.layers.relation_mixer import RelationMixer
from tf_coalign.layers.term_weighting import TermWeighting
from tf_coalign.layers.trust import EdgeTrust
from tf_coalign.models.base import GraphModel, Outputs, Terms
from tf_coalign.models.losses import consistency_loss, half_squared_kernels
from tf_coalign.models.recipe import Recipe, as_recipes
from tf_coalign.models.recipe_switch import RecipeSwitch
from tf_coalign.ops.random_masks import RandomMasks
from tf_coalign.ops.sparse_adjacency import in_xla

RAMP_UPDATES = 100  # over which consistency and trust come in, since early predictions are noise
TRUST_ROUNDS = 2  # more gained nothing on validation


@dataclass(frozen=True)
class _Context:
    """What the passes of one step, or of several on one graph, have in common.

    Attributes:
        weighted, gain: The results of `TermWeighting`.
        teacher: The logits of a pass without dropout, if the recipe needs them.
        mixed: The propagation matrix and the trust in it, if they depend on no trained weight.
    """

    graph: GraphView
    weighted: GraphView
    gain: tf.Tensor
    knn: NormalisedAdjacency
    ramp: Any
    teacher: tf.Tensor | None = None
    mixed: tuple[NormalisedAdjacency, tf.Tensor] | None = None
    target: tf.Tensor | None = None


class CoAlign(GraphModel):
    """The backbone for few labels or hostile edges. `coalign.train` searches its recipes; `fit` takes one.

        P = (1 - gamma) * trusted edges + gamma * content graph
        logits = smooth(P, ReLU(smooth(P, X W1)) W2) + the recipe's other heads

    Trust depends on predictions, and predictions on trust, so a few passes without dropout first settle the
    teacher logits. They are also the target of the consistency loss. No state is tied to one graph.

    Args:
        recipe: A `Recipe`, or the name of one. Given several, the model follows the one that `select` chose.

    Example:
        >>> model = coalign.CoAlign(graph.spec, recipe="sceptical")
        >>> model(graph.tensor("test")).shape == (len(graph.ids("test")), len(graph.spec.classes))
        True
    """

    patience = 150
    average_weights = reads_content = needs_deep_sampling = True
    state_width = 64
    whole_graph_up_to = 5e6
    loss_names = ("agreement",)

    def __init__(
        self, spec: Any, *, recipe: Recipe | str | Sequence[Any] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(spec, **kwargs)
        spec, width = self.spec, self.spec.task.width
        self.dials = dials = RecipeSwitch(as_recipes(recipe, spec), name="dials")
        hidden = dials.recipes[0].hidden
        if any(other.hidden != hidden for other in dials.recipes):
            raise InputError("Recipes that share a model must have the same `hidden`.")

        def options(name: str) -> dict[str, Any]:
            return {"name": name, "seed": self.next_seed()}

        # A `.keras` file finds these layers by their attributes' names and their order.
        self.weighting = TermWeighting(spec, **options("weighting"))
        self.first = GraphConvolution(spec, units=hidden, **options("first"))
        self.second = GraphConvolution(spec, units=width, input_width=hidden, **options("second"))
        self.trust = EdgeTrust(spec, **options("trust"))
        self.ego_head, self.mixer_head = (
            GraphConvolution(spec, units=width, input_width=hidden, use_bias=False, **options(name))
            for name in ("ego_head", "mixer_head")
        )
        mixer, affinity = options("mixer"), options("affinity")
        self.mixer = (
            RelationMixer(spec, units=hidden, input_width=hidden, **mixer) if dials.on("mixer") else None
        )
        self.affinity = ContentAffinity(spec, **affinity) if dials.on("affinity") else None
        self.length = ContentLength(spec, units=hidden, **options("length")) if dials.on("length") else None

    @property
    def recipe(self) -> Recipe:
        return self.dials.recipes[int(self.dials.selected)]

    def select(self, recipe: Recipe) -> None:
        """Switches to another of this model's recipes, without compiling again."""
        self.dials.selected.assign(self.dials.recipes.index(recipe))

    def specialised(self, options: Mapping[str, Any]) -> Self:
        model = type(self)(self.spec, **{"seed": self.seed, **options})
        for layer in model.layers:
            if layer is not model.dials:
                layer.set_weights(self.get_layer(layer.name).get_weights())
        return model

    @property
    def reads_unlabelled(self) -> bool:
        return self.dials.on("agreement")

    def prepare(self, graph: GraphView) -> GraphView:
        """Updates on a whole graph share one teacher, which halves their cost."""
        return replace(graph, prepared=self._context(graph, self.step_masks()))

    def forward(self, graph: GraphView, masks: RandomMasks) -> Outputs:
        context = graph.prepared or self._context(graph, masks)
        outputs = self._pass(context, self._project(context, masks), masks)
        if masks.training:
            outputs.terms = self._extra_losses(context, outputs)
        return outputs

    def penalty(self) -> tf.Tensor:
        decayed = [self.first, self.second, self.ego_head, self.mixer_head, self.mixer, self.length]
        weights = [weight for layer in decayed if layer is not None for weight in layer.weights]
        return self.dials["decay"] * self.weight_decay * half_squared_kernels(weights)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "recipe": [asdict(recipe) for recipe in self.dials.recipes]}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        """Format 1 also has the settings of an adversary, which no prediction depends on."""
        recipes = [_without(recipe, "alpha", "beta") for recipe in config["recipe"]]
        return super().from_config({**_without(config, "samples", "alternations"), "recipe": recipes})

    def compile_from_config(self, config: dict[str, Any]) -> None:
        super().compile_from_config(_without(config, "discriminator_optimizer"))

    def _context(self, graph: GraphView, masks: RandomMasks) -> _Context:
        dials = self.dials
        knn = NormalisedAdjacency.stochastic(graph, graph.knn_graph().row_normalised()).as_constant()
        ramp = 1.0 if masks.step is None else tf.minimum(tf.cast(masks.step, tf.float32) / RAMP_UPDATES, 1.0)
        weighted, gain = self.weighting(graph, dials["idf"])
        context = _Context(graph, weighted, gain, knn, ramp)
        if dials.on("tau") or (masks.training and dials.on("agreement")):
            context = replace(context, teacher=self._teacher(context, training=masks.training))
        if masks.training and dials.on("agreement"):
            target = self.head.consistency_target(context.teacher, _consistent_nodes(graph), dials["balance"])
            context = replace(context, target=target)
        if self.affinity is None and not (masks.training and self.trust.trainable_weights):
            adjacency, trust = self._mix(context, knn)
            context = replace(context, mixed=(adjacency.as_constant(), trust))
        return context

    def _project(self, context: _Context, masks: RandomMasks) -> tf.Tensor:
        dials = self.dials
        length = 0.0 if self.length is None else dials["length"] * self.length(context.graph)
        dropped = context.weighted.with_features(
            lambda own: masks.drop_features(own, dials["feature_dropout"])
        )
        return dials["scale"] * (context.gain * self.first.project(dropped) + length)

    def _teacher(self, context: _Context, *, training: bool) -> tf.Tensor:
        """Logits after a few passes without dropout. Each weights the edges by the last one's predictions."""
        dials, projected = self.dials, tf.stop_gradient(self._project(context, RandomMasks()))

        def again(done: Any, teacher: tf.Tensor | None) -> tuple[Any, tf.Tensor]:
            cache = context.graph.cache.scratch()
            graph, weighted = (replace(view, cache=cache) for view in (context.graph, context.weighted))
            ramp, knn = context.ramp * tf.sign(done), replace(context.knn, graph=graph)
            own = _Context(graph, weighted, context.gain, knn, ramp, teacher)
            return done + 1, self._pass(own, projected, RandomMasks(), constant=True).logits

        start = 0.0, tf.zeros([context.graph.count, self.spec.task.width])
        if context.graph.inductive:  # a request's time goes by its operations, and a loop adds many
            for _ in range(TRUST_ROUNDS):
                start = again(*start)
            return start[1]
        rounds = tf.maximum(TRUST_ROUNDS * tf.sign(dials["tau"]), training * tf.sign(dials["agreement"]))
        return tf.stop_gradient(tf.while_loop(lambda done, _: done < rounds, again, start)[1])

    def _mix(self, context: _Context, content: NormalisedAdjacency) -> tuple[NormalisedAdjacency, tf.Tensor]:
        """`P`, and the trust in each given edge."""
        dials, graph = self.dials, context.graph
        shown = self.head.predicted_histogram(context.teacher) if dials.on("tau") else None
        trust = self.trust(graph, shown, context.ramp * dials["tau"], dials["rho"], dials["relations"])
        adjacency = gcn_adjacency(graph, graph.adjacency.weight * trust)
        return adjacency.blend(content.detached(), dials["gamma"]) if dials.on("gamma") else adjacency, trust

    def _pass(
        self, context: _Context, projected: tf.Tensor, masks: RandomMasks, *, constant: bool = False
    ) -> Outputs:
        dials, graph = self.dials, context.graph
        content = context.knn if self.affinity is None else self.affinity(context.weighted, dials["affinity"])
        adjacency, trust = context.mixed or self._mix(context, content)
        adjacency = adjacency.as_constant() if constant and in_xla() else adjacency
        dropped = masks.drop(projected, dials["node_dropout"], whole_rows=True)

        def drop(states: tf.Tensor) -> tf.Tensor:
            return masks.drop(states, dials["hidden_dropout"])

        own = 0.0
        if dials.on("ego"):
            own += dials["ego"] * self.ego_head.project(graph, drop(tf.nn.relu(projected)))
        if self.mixer is not None:
            mixed = tf.nn.relu(self.mixer(graph, drop(projected), dials["labels"]))
            own += dials["mixer"] * self.mixer_head.project(graph, drop(mixed))

        def branch(first: Propagation, second: Propagation) -> Outputs:
            hidden = tf.nn.relu(self.first.aggregate(dropped, first))
            return Outputs(self.second(graph, drop(hidden), second) + own, hidden)

        outputs = branch(*(adjacency.polynomial(dials.hops(name)) for name in ("first_hops", "second_hops")))
        outputs.trust = trust
        if dials.on("content_share") or (masks.training and dials.on("content_loss")):
            near = content.polynomial([0.5, 0.5], "content_")
            outputs.content_logits = branch(near, near).logits
            if not masks.training:
                outputs.logits += dials["content_share"] * (outputs.content_logits - outputs.logits)
        return outputs

    def _extra_losses(self, context: _Context, outputs: Outputs) -> Terms:
        """The losses besides the task's on the main branch."""
        dials, terms = self.dials, {}
        branches = {"agreement": (1.0, outputs.logits)}
        if dials.on("content_loss"):
            terms["content_task"] = (
                dials["content_loss"],
                self.task_loss(context.graph.seeds, outputs.content_logits),
            )
            branches["content_agreement"] = dials["content_loss"], outputs.content_logits
        for name, (weight, logits) in branches.items() if dials.on("agreement") else ():
            predicted, counted = self.head.predicted_histogram(logits), _consistent_nodes(context.graph)
            terms[name] = (
                weight * context.ramp * dials["agreement"],
                consistency_loss(predicted, context.target, counted),
            )
        return terms


def _consistent_nodes(graph: GraphView) -> tf.Tensor:
    """One for the nodes in the consistency loss: those of a labelled type whose edges are all present."""
    return graph.predicted_mask() * tf.cast(graph.omitted == 0, tf.float32)


def _without(config: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in config.items() if name not in names}
