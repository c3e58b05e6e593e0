"""CoGL's Algorithm 1: a train step that alternates discriminator and generator updates."""

from typing import Any, ClassVar

import keras
import tensorflow as tf

from tf_coalign.errors import check_positive
from tf_coalign.graph.view import GraphView
from tf_coalign.layers.discriminator import Discriminator
from tf_coalign.models.base import GraphModel, Outputs, Terms
from tf_coalign.models.losses import discriminator_loss, generator_loss, weighted_mean
from tf_coalign.ops.random_masks import RandomMasks


class AdversarialModel(GraphModel):
    """A model whose topology branch is the generator, and whose content branch gives the real samples.

    The discriminator sees predicted probabilities, and has an optimizer of its own.

    Args:
        samples: The paper's `n`, the nodes drawn from each branch for an update.
        alternations: The paper's `N`, the pairs of updates in one step.
    """

    reads_content = True
    loss_names: ClassVar[tuple[str, ...]] = ("content", "generator", "discriminator")

    def __init__(self, spec: Any, *, samples: int = 800, alternations: int = 1, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        check_positive(samples=samples, alternations=alternations)
        self.samples, self.alternations = samples, alternations
        self.discriminator = Discriminator(
            input_width=self.spec.task.label_width, seed=self.next_seed(), name="discriminator"
        )

    @property
    def serves_content(self) -> bool:
        return False  # only training runs the content branch

    def adversarial_weight(self) -> Any:
        """The weight of the generator's loss in Eq. 10, or None to train without the adversary."""
        raise NotImplementedError

    def compile(self, optimizer: Any = None, discriminator_optimizer: Any = None, **options: Any) -> None:
        """As `GraphModel.compile`, with a second optimizer."""
        super().compile(optimizer, **options)
        second = keras.optimizers.get(discriminator_optimizer or self.default_optimizer())
        if not second.built:
            second.build(self.discriminator.trainable_weights)
        self.discriminator_optimizer = second

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        if self.adversarial_weight() is None:
            return super().train_step(data)
        graph = self.view(data)
        for _ in range(self.alternations):
            masks = self.step_masks()
            with tf.GradientTape() as tape:
                outputs = self.forward(graph, masks)
                real, fake, counted = self._sample(graph, outputs, masks)
                with tape.stop_recording():
                    judged = self._update_discriminator(real, fake, counted)
                terms: Terms = {
                    **self.loss_terms(graph, outputs),
                    "generator": (
                        self.adversarial_weight(),
                        weighted_mean(generator_loss(self.discriminator(fake)), counted),
                    ),
                }
                loss = self.objective(terms)
            self.apply_gradients(self.optimizer, tape, loss, self.optimized_weights)
        predicted = self.head.activate(tf.gather(outputs.logits, graph.seeds.node))
        return self.update_metrics(graph.seeds, predicted, loss, {**terms, "discriminator": (0.0, judged)})

    @property
    def optimized_weights(self) -> list[keras.Variable]:
        judging = {id(weight) for weight in self.discriminator.weights}
        return [weight for weight in self.trainable_weights if id(weight) not in judging]

    @property
    def optimizers(self) -> list[keras.Optimizer]:
        return [self.optimizer, self.discriminator_optimizer]

    def get_compile_config(self) -> dict[str, Any] | None:
        config = super().get_compile_config()
        return config and {
            **config,
            "discriminator_optimizer": keras.optimizers.serialize(self.discriminator_optimizer),
        }

    def _sample(
        self, graph: GraphView, outputs: Outputs, masks: RandomMasks
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Real and generated samples, and which of them count: padding and unlabelled types do not."""
        nodes = masks.integers(self.samples, graph.count)
        real, fake = (
            self.head.predicted_histogram(tf.gather(side, nodes))
            for side in (outputs.content_logits, outputs.logits)
        )
        return real, fake, tf.gather(graph.predicted_mask(), nodes)

    def _update_discriminator(self, real: tf.Tensor, fake: tf.Tensor, counted: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = weighted_mean(
                discriminator_loss(self.discriminator(real), self.discriminator(fake)), counted
            )
        self.apply_gradients(self.discriminator_optimizer, tape, loss, self.discriminator.trainable_weights)
        return loss
