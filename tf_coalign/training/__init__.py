"""Runs: the search for a model, its ensemble, checkpoints and run folders.

Importing this package does not import TensorFlow, so that a run folder can be checked first.
"""
