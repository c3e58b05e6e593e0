"""The real jobs in `$TF_COALIGN_DATA/jobs`: their files, their options and their scores."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

TABLES = ("nodes", "edges", "labels")


@dataclass(frozen=True)
class Job:
    """One job, as a user would hand it to `tf-coalign train`.

    Attributes:
        extra: Further options, by their names in `cli.inputs.Input`.
        in_release: Whether to give it to `--release`, which may lack regression, links and sentences.
    """

    name: str
    label: str
    score: str
    extra: dict[str, list[str]] = field(default_factory=dict)
    in_release: bool = True

    @property
    def folder(self) -> Path:
        if "TF_COALIGN_DATA" not in os.environ:
            raise SystemExit("Set TF_COALIGN_DATA to the folder that holds jobs/.")
        folder = Path(os.environ["TF_COALIGN_DATA"], "jobs", self.name)
        if not folder.is_dir():
            raise SystemExit(f"{folder}: no such folder.")
        return folder.resolve()

    @property
    def files(self) -> dict[str, Path]:
        return {name: path for name in TABLES if (path := self.folder / f"{name}.csv.gz").exists()}

    @property
    def options(self) -> dict[str, Any]:
        """All fields of `Input` that the job sets."""
        files = {name: str(path) if name == "labels" else [str(path)] for name, path in self.files.items()}
        split = {} if "time_column" in self.extra else {"split_column": ["part"]}
        return {**files, "label": [self.label], **split, **self.extra}

    @property
    def arguments(self) -> list[str]:
        """`options` as the command takes them."""
        return [
            f"--{name.replace('_', '-')}={value}"
            for name, values in self.options.items()
            for value in ([values] if isinstance(values, str) else values)
        ]


JOBS = {
    "tolokers": Job("tolokers", "banned", "roc_auc"),
    "minesweeper": Job("minesweeper", "mine", "roc_auc"),
    "photo": Job("photo", "category", "accuracy"),
    "wordnet": Job("wordnet", "field", "accuracy"),
    "counties": Job("counties", "income", "r2", in_release=False),
    "titles": Job("titles", "field", "accuracy"),
    "titles-sentence": Job("titles", "field", "accuracy", {"kind": ["title=sentence"]}, in_release=False),
    "traders": Job("traders", "standing", "roc_auc", in_release=False),
    "races": Job(  # It has no `part`. The latest fifth of the rows is the test set.
        "races",
        "podium",
        "roc_auc",
        {"link": ["driver", "team", "circuit"], "time_column": ["date"]},
        in_release=False,
    ),
}
