"""Keras models over GraphTensors. `base.py` has what they share, and `registry.py` lists them."""
