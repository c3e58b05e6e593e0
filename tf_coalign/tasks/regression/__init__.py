"""Regression: the target is a number."""
