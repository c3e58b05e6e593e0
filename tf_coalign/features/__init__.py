"""Column encoders: fitted once, then the same TensorFlow ops in training and serving."""

from tf_coalign.features.encoder import NodeEncoder
from tf_coalign.features.fitting import fit_encoders
from tf_coalign.features.storage import load_encoders, save_encoders

__all__ = ["NodeEncoder", "fit_encoders", "load_encoders", "save_encoders"]
