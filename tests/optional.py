"""Libraries that the package works without."""

import importlib
import os

import pytest


def need(name):
    """Imports an optional library. Without it the test skips, or, if the variable CI is set, fails."""
    return importlib.import_module(name) if os.environ.get("CI") else pytest.importorskip(name)
