"""Several trained models as one."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_coalign.errors import InputError
from tf_coalign.graph.view import GraphView
from tf_coalign.models.base import GraphModel, Outputs
from tf_coalign.ops.random_masks import RandomMasks


class Ensemble(GraphModel):
    """A weighted sum of its members' logits. Its embeddings are those of the first member.

    `coalign.train` returns one when that does better on validation than any single model.

    Args:
        members: Models of the same spec.
        factors: What each member's logits are multiplied by.

    Example:
        >>> members = [coalign.GCN(graph.spec), coalign.ContentOnly(graph.spec)]
        >>> model = coalign.Ensemble(graph.spec, members=members, factors=[0.7, 0.3])
        >>> model(graph.tensor("test")).shape == (len(graph.ids("test")), len(graph.spec.classes))
        True
    """

    def __init__(
        self, spec: Any, *, members: Sequence[GraphModel], factors: Sequence[float], **kwargs: Any
    ) -> None:
        super().__init__(spec, **kwargs)
        if not members or len(members) != len(factors):
            raise InputError(f"Give one factor for each member. Received: {len(factors)} and {len(members)}.")
        self.members, self.factors = list(members), tuple(factors)
        self.reads_content = any(member.reads_content for member in members)

    @property
    def serves_content(self) -> bool:
        return any(member.serves_content for member in self.members)

    def forward(self, graph: GraphView, masks: RandomMasks) -> Outputs:
        if masks.training:
            raise InputError(
                "An ensemble does not train as one. Use `coalign.train`, or `fit` each of its `members`."
            )
        parts = [member.forward(graph, masks) for member in self.members]
        logits = tf.add_n([factor * part.logits for factor, part in zip(self.factors, parts, strict=True)])
        trust = next((part.trust for part in parts if part.trust is not None), None)
        return Outputs(logits, parts[0].embedding, trust=trust)

    def get_config(self) -> dict[str, Any]:
        """The members' configs leave out the spec, which they share."""
        members = [
            {
                "member_class": keras.saving.get_registered_name(type(member)),
                **member.get_config(),
                "spec": None,
            }
            for member in self.members
        ]
        return {**super().get_config(), "members": members, "factors": list(self.factors)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        def member(member_class: str, **own: Any) -> GraphModel:
            return keras.saving.get_registered_object(member_class).from_config(
                {**own, "spec": config["spec"]}
            )

        options = {name: value for name, value in config.items() if name not in ("members", "spec")}
        return cls(config["spec"], members=[member(**own) for own in config["members"]], **options)

    def _infers_eagerly(self, graph: Any) -> bool:
        return True
