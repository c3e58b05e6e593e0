"""CoGL: Shi, Tang and Zhu, "Topology and Content Co-Alignment Graph Convolutional Learning"."""

from typing import Any

from tf_coalign.graph.view import GraphView, spec_of
from tf_coalign.layers.content_graph import CONTENT_UNITS, ContentGraph, Pairs
from tf_coalign.models.adversarial import AdversarialModel
from tf_coalign.models.base import Outputs
from tf_coalign.models.gcn import TwoLayers
from tf_coalign.models.losses import content_loss
from tf_coalign.ops.random_masks import RandomMasks


class CoGL(AdversarialModel, TwoLayers):
    """A GCN that shares its weights with a second one on a learned content graph, and is aligned with it.

        L = L_gcn + alpha * L_cont + beta * L_gan           (Eq. 10)

    Defaults are the paper's. It leaves the scale of each loss open: here each is a mean, and `L_gan` is
    multiplied by `adversarial_scale`. The paper has no biases; other tasks than classification get them.

    Args:
        content_units: `d` of Eq. 3.
        pairs: See `ContentGraph`.

    Example:
        >>> model = coalign.CoGL(graph.spec, alpha=0.4, beta=0.8)
        >>> model(graph.tensor("test")).shape == (len(graph.ids("test")), len(graph.spec.classes))
        True
    """

    learning_rate = 0.002
    updates = 1000
    patience = 200

    def __init__(
        self,
        spec: Any,
        *,
        hidden: int = 30,
        content_units: int = CONTENT_UNITS,
        pairs: Pairs = "auto",
        alpha: float = 0.4,
        beta: float = 0.8,
        adversarial_scale: float = 0.1,
        use_bias: bool | None = None,
        **kwargs: Any,
    ) -> None:
        spec = spec_of(spec)
        super().__init__(
            spec, hidden=hidden, use_bias=not spec.task.exclusive if use_bias is None else use_bias, **kwargs
        )
        self.content_graph = ContentGraph(
            self.spec, units=content_units, pairs=pairs, seed=self.next_seed(), name="content_graph"
        )
        self.content_units, self.pairs = content_units, self.content_graph.pairs
        self.alpha, self.beta, self.adversarial_scale = alpha, beta, adversarial_scale

    def forward(self, graph: GraphView, masks: RandomMasks) -> Outputs:
        projected = self.project(graph, masks)
        outputs = self.along_edges(graph, projected, masks)  # Eq. 6
        if masks.training and (self.alpha or self.beta):
            widths = {layer.name: layer.pooled_width for layer in (self.first, self.second)}
            content = self.content_graph(graph, widths)  # Eq. 3
            outputs.content_logits = self.convolve(graph, projected, content, masks).logits  # Eq. 4
            embeddings = self.head.distribution(outputs.content_logits)
            outputs.terms["content"] = self.alpha, content_loss(graph, embeddings)  # Eq. 5
        return outputs

    def adversarial_weight(self) -> float | None:
        return self.beta * self.adversarial_scale if self.beta else None
