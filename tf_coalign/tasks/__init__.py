"""What is predicted. A task is the only place that knows what a target is.

Only each task's `head.py` imports TensorFlow, so that reading tables and asking a server do not wait for it.
"""

from collections.abc import Mapping
from typing import Any

from tf_coalign.tasks.base import Task
from tf_coalign.tasks.classes.classification import Classification
from tf_coalign.tasks.classes.multilabel import MultiLabel
from tf_coalign.tasks.regression.regression import Regression

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, MultiLabel, Regression)}

__all__ = ["TASKS", "Classification", "MultiLabel", "Regression", "Task", "task_from_config"]


def task_from_config(config: Mapping[str, Any]) -> Task:
    """The inverse of `Task.get_config`."""
    fields: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in config.items()}
    return TASKS[fields.pop("name")](**fields)
