"""Column encoders: fitted once, then the same TensorFlow ops in training and serving."""

from tf_coalign.encoders.fit_columns import fit_encoders
from tf_coalign.encoders.node_encoder import NodeEncoder
from tf_coalign.encoders.storage import load_encoders, save_encoders

__all__ = ["NodeEncoder", "fit_encoders", "load_encoders", "save_encoders"]
