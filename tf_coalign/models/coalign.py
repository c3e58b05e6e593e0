"""CoAlign: CoGL's two aligned graphs and HANE's typed projections, over edges that must earn their trust."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import tensorflow as tf

from tf_coalign.errors import InputError
from tf_coalign.graph.adjacency import Adjacency, Propagation, smoothing
from tf_coalign.graph.joining import Joining
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.graph.view import GraphView
from tf_coalign.layers import (
    ContentAffinity,
    ContentLength,
    EdgeTrust,
    GraphConvolution,
    RelationMixer,
    TermWeighting,
)
from tf_coalign.layers.base import serializable
from tf_coalign.models.adversarial import AdversarialModel
from tf_coalign.models.base import Outputs, Terms, half_squared_kernels
from tf_coalign.models.dials import Dials
from tf_coalign.models.losses import agreement_loss, balanced, content_loss, unit_cross
from tf_coalign.models.recipe import Recipe, as_recipes
from tf_coalign.ops.random_masks import RandomMasks

RAMP_UPDATES = 100  # over which agreement and trust come in, since early predictions are noise
TARGET_TEMPERATURE = 0.5
TRUST_ROUNDS = 2  # more gained nothing on validation


@dataclass(frozen=True)
class _Scene:
    """What all passes of one step share."""

    graph: GraphView
    content: Adjacency
    ramp: Any


@serializable
class CoAlign(AdversarialModel):
    """The default model. `coalign.train` races several recipes; for `fit`, it takes one.

        P = (1 - gamma) * trusted edges + gamma * content graph
        logits = smooth(P, ReLU(smooth(P, X W1)) W2) + the recipe's other heads

    Trust depends on predictions, and predictions on trust, so a few clean passes settle the *beliefs* first.
    They are also the target of the agreement loss. No state is tied to one graph.

    Args:
        recipe: A `Recipe`, or the name of one. Given several, the model follows the one that `select` chose.

    Example:
        >>> model = CoAlign(graph.spec, recipe="sceptical")
        >>> model.compile()
        >>> model.fit(graph.dataset("train"), validation_data=graph.dataset("val"), epochs=40)
    """

    patience = 150
    loss_names = (*AdversarialModel.loss_names, "agreement")

    def __init__(
        self, spec: GraphSpec, *, recipe: Recipe | str | Sequence[Any] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(spec, **kwargs)
        spec, classes = self.spec, len(self.spec.classes)
        self.dials = dials = Dials(as_recipes(recipe, spec), name="dials")
        hidden = dials.recipes[0].hidden
        if any(other.hidden != hidden for other in dials.recipes):
            raise InputError("Recipes that share a model must have the same `hidden`.")

        def options(name: str) -> dict[str, Any]:
            return {"name": name, "seed": self.next_seed()}

        self.weighting = TermWeighting(spec, **options("weighting"))
        self.first = GraphConvolution(spec, units=hidden, **options("first"))
        self.second = GraphConvolution(spec, units=classes, input_width=hidden, **options("second"))
        self.trust = EdgeTrust(spec, **options("trust"))
        self.ego_head = GraphConvolution(
            spec, units=classes, input_width=hidden, use_bias=False, **options("ego_head")
        )
        self.mixer_head = GraphConvolution(
            spec, units=classes, input_width=hidden, use_bias=False, **options("mixer_head")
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

    def forward(self, graph: GraphView, noise: RandomMasks) -> Outputs:
        dials = self.dials
        weighted, gain = self.weighting(graph, dials["idf"])
        length = 0.0 if self.length is None else dials["length"] * self.length(graph)

        def project(noise: RandomMasks) -> tf.Tensor:
            dropped = weighted.with_features(
                lambda features: noise.drop_features(features, dials["feature_dropout"])
            )
            return dials["scale"] * (gain * self.first.project(dropped) + length)

        content = Adjacency.stochastic(graph, graph.content_links().averaging())
        if self.affinity is not None:
            content = self.affinity(weighted, dials["affinity"])
        ramp = (
            tf.minimum(tf.cast(self.optimizer.iterations, tf.float32) / RAMP_UPDATES, 1.0)
            if noise.active
            else 1.0
        )
        scene, beliefs = _Scene(graph, content, ramp), None
        if dials.on("tau") or (noise.active and dials.on("agreement")):
            beliefs = self._settle(scene, project(RandomMasks()), at_least_once=noise.active)
        outputs = self._classify(scene, project(noise), beliefs, noise)
        if noise.active:
            outputs.terms = self._alignment(scene, outputs, beliefs)
        return outputs

    def penalty(self) -> tf.Tensor:
        decayed = [self.first, self.second, self.ego_head, self.mixer_head, self.mixer, self.length]
        weights = [weight for layer in decayed if layer is not None for weight in layer.weights]
        return self.dials["decay"] * self.weight_decay * half_squared_kernels(weights)

    def adversarial_weight(self) -> Any:
        return self.dials["beta"] if self.dials.on("beta") else None

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "recipe": [asdict(recipe) for recipe in self.dials.recipes]}

    def _settle(self, scene: _Scene, projected: tf.Tensor, *, at_least_once: bool) -> tf.Tensor:
        """Logits after as many clean passes as the recipe needs, each trusting edges by the one before."""
        dials = self.dials
        rounds = tf.maximum(TRUST_ROUNDS * tf.sign(dials["tau"]), at_least_once * tf.sign(dials["agreement"]))
        fixed, projected = (
            _Scene(scene.graph, scene.content.frozen(), scene.ramp),
            tf.stop_gradient(projected),
        )

        def again(done: tf.Tensor, beliefs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return done + 1, self._classify(
                fixed, projected, beliefs, RandomMasks(), heeded=tf.sign(done)
            ).logits

        if scene.graph.stored is not None:  # a request's time goes by its operations, and a loop adds many
            beliefs = None
            for _ in range(TRUST_ROUNDS):
                beliefs = self._classify(fixed, projected, beliefs, RandomMasks()).logits
            return beliefs
        start = tf.zeros([scene.graph.count, len(self.spec.classes)])
        return tf.stop_gradient(tf.while_loop(lambda done, _: done < rounds, again, (0.0, start))[1])

    def _classify(
        self,
        scene: _Scene,
        projected: tf.Tensor,
        beliefs: tf.Tensor | None,
        noise: RandomMasks,
        heeded: Any = 1.0,
    ) -> Outputs:
        dials, graph = self.dials, scene.graph
        shown = self.calibration.activate(beliefs) if dials.on("tau") and beliefs is not None else None
        trust = self.trust(graph, shown, heeded * scene.ramp * dials["tau"], dials["rho"], dials["relations"])
        kind = Adjacency if graph.stored is None else Joining
        adjacency = kind.symmetric(graph, graph.topology.weight * trust)
        if dials.on("gamma"):
            adjacency = adjacency.blend(scene.content.frozen(), dials["gamma"])
        dropped = noise.drop(projected, dials["node_dropout"], whole_rows=True)

        def drop(states: tf.Tensor) -> tf.Tensor:
            return noise.drop(states, dials["hidden_dropout"])

        own = 0.0
        if dials.on("ego"):
            own += dials["ego"] * self.ego_head.project(graph, drop(tf.nn.relu(projected)))
        if self.mixer is not None:
            mixed = tf.nn.relu(self.mixer(graph, drop(projected), dials["labels"]))
            own += dials["mixer"] * self.mixer_head.project(graph, drop(mixed))

        def branch(first: Propagation, second: Propagation) -> Outputs:
            hidden = tf.nn.relu(self.first.aggregate(dropped, first))
            return Outputs(self.second(graph, drop(hidden), second) + own, hidden)

        outputs = branch(
            smoothing(adjacency, dials.hops("first_hops")), smoothing(adjacency, dials.hops("second_hops"))
        )
        outputs.trust = trust
        if dials.on("content_share") or (noise.active and dials.on("content_loss", "alpha", "beta")):
            near = smoothing(scene.content, [0.5, 0.5], "content_")
            outputs.content_logits = branch(near, near).logits
            if not noise.active:
                outputs.logits += dials["content_share"] * (outputs.content_logits - outputs.logits)
        return outputs

    def _alignment(self, scene: _Scene, outputs: Outputs, beliefs: tf.Tensor | None) -> Terms:
        """The losses besides the topology branch's cross-entropy and the adversary."""
        dials, graph, activate = self.dials, scene.graph, self.calibration.activate
        terms: Terms = {}
        if beliefs is not None and dials.on("agreement"):
            target, weight = activate(beliefs / TARGET_TEMPERATURE), scene.ramp * dials["agreement"]
            counted = graph.labelled() * tf.cast(graph.omitted == 0, tf.float32)
            if not self.spec.multi_label:
                target = balanced(target, counted, self.spec.class_shares, dials["balance"])
            terms["agreement"] = weight, agreement_loss(activate(outputs.logits), target, counted)
            if dials.on("content_loss"):
                apart = agreement_loss(activate(outputs.content_logits), target, counted)
                terms["content_agreement"] = weight * dials["content_loss"], apart
        if dials.on("content_loss"):
            terms["content_classification"] = (
                dials["content_loss"],
                self.classification_loss(graph, outputs.content_logits),
            )
        if dials.on("alpha"):
            unit = tf.math.l2_normalize(activate(outputs.content_logits), axis=1)
            terms["content"] = dials["alpha"], content_loss(self.weighting(graph, 1.0)[0], unit, unit_cross)
        return terms
