"""Keras layers over GraphTensors, one equation each."""

from tf_coalign.layers.attention import NeighbourAttention
from tf_coalign.layers.calibration import Calibration
from tf_coalign.layers.content_graph import ContentAffinity, ContentGraph
from tf_coalign.layers.convolution import GraphConvolution
from tf_coalign.layers.discriminator import Discriminator
from tf_coalign.layers.length import ContentLength
from tf_coalign.layers.mixer import RelationMixer
from tf_coalign.layers.projection import TypeProjection
from tf_coalign.layers.trust import EdgeTrust
from tf_coalign.layers.weighting import TermWeighting

__all__ = [
    "Calibration",
    "ContentAffinity",
    "ContentGraph",
    "ContentLength",
    "Discriminator",
    "EdgeTrust",
    "GraphConvolution",
    "NeighbourAttention",
    "RelationMixer",
    "TermWeighting",
    "TypeProjection",
]
