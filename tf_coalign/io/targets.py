"""Label cells to a task and its targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.columns.infer import infer_kind
from tf_coalign.io.columns.numbers import read_numbers, tidy_numbers
from tf_coalign.io.label_options import ARRAY_LABEL, MATRIX_LABEL, LabelOptions
from tf_coalign.io.raw_table import RawTable, as_cells, listing, series
from tf_coalign.tasks import Classification, MultiLabel, Regression
from tf_coalign.tasks.base import Targets
from tf_coalign.tasks.classes.parsing import find_separator, parse_classes
from tf_coalign.tasks.detect_task import MAX_CLASSES, doubt, is_quantity
from tf_coalign.tasks.raw_targets import ITEM_BREAK, PLACEHOLDERS, Cells, among, is_meant


@dataclass(frozen=True)
class ParsedTargets:
    """The targets of all nodes, before they are split.

    Attributes:
        task: The task's name.
        classes: The name of each column of `matrix`, unless the task is regression.
        labelled: Which nodes have a target. With several labels a node, that may be none of them.
        options: The options, with what was inferred, so that later files are read alike.
    """

    task: str
    classes: list[str]
    matrix: Targets
    labelled: NDArray[np.bool_]
    options: LabelOptions


class TargetReader:
    """Reads the label columns of `sheets`. Notes and refusals name those columns."""

    def __init__(self, sheets: Mapping[str, RawTable], options: LabelOptions, notes: list[str]) -> None:
        self.sheets, self.options, self.notes = sheets, options, notes
        columns = options.labels
        self.where = ", ".join(
            f"{sheets[t].name}, column {listing(names, 4)}" for t, names in columns.items()
        )
        self.several_columns = any(len(names) > 1 for names in columns.values())
        self.matrix = any(MATRIX_LABEL in names for names in columns.values())
        self.array = any(ARRAY_LABEL in names for names in columns.values())
        self.flags = self.several_columns or self.matrix

    def read(self, cells: Cells, task: str | None = None, known: Sequence[str] = ()) -> ParsedTargets:
        """Parses `cells` for `task`, or else the options' or the inferred one. `known` classes come first."""
        task = task or self.options.task
        if self.options.separator and task not in (None, MultiLabel.name):
            raise self.refusal(f"--label-separator gives a node several labels, and the task is {task}.")
        if self.flags:
            return self._read_flags(cells, task, known)
        blank = self._placeholders(cells, known)
        if task is None and not self.options.separator and self._holds_quantity(cells.without(blank)):
            task = Regression.name
        if task == Regression.name and (self.array or self.options.task):
            minus_one = blank & among(cells.values, ["-1"]) & ~among(cells.values, self.options.unlabelled)
            if minus_one.any():
                self.note("-1 is read as a value. If it means no label, pass --unlabelled=-1.")
            blank &= ~minus_one
        self._note_blanks(cells, blank)
        cells = cells.without(blank)
        return (
            self._read_numbers(cells) if task == Regression.name else self._read_classes(cells, task, known)
        )

    def may_be_blank(self, cells: Cells) -> NDArray[np.bool_]:
        """Which of the cells' values look like "no label", before the others are considered."""
        if self.flags:
            return np.zeros(len(cells.values), bool)
        words = [*PLACEHOLDERS, *self.options.unlabelled]
        return among(cells.values, words) & ~among(cells.values, self.options.keep_class)

    def note(self, text: str) -> None:
        self.notes.append(f"{self.where}: {text}")

    def refusal(self, text: str) -> InputError:
        return InputError(f"{self.where}: {text}")

    def _placeholders(self, cells: Cells, known: Sequence[str]) -> NDArray[np.bool_]:
        """Which of the cells' values mean "no label". A model's `known` classes are never among them."""
        blank = self.may_be_blank(cells) & ~among(cells.values, known)
        others = pd.Index(known, dtype="str") if known else cells.values[~blank & (cells.votes > 0)]
        for position in np.flatnonzero(blank):
            value = cells.values[position : position + 1]
            if among(value, self.options.unlabelled)[0] or not is_meant(value[0], others):
                continue
            if not among(value, ["-1"])[0]:
                if cells.votes[position]:
                    self.note(f"{value[0]!r} is read as a class. --unlabelled={value[0]} makes it no label.")
            elif self.array and not among(others, ["1"]).all():
                continue  # In an array of classes, -1 is the convention.
            blank[position] = False
        return blank

    def _note_blanks(self, cells: Cells, blank: NDArray[np.bool_]) -> None:
        unexpected = blank & ~among(cells.values, [*self.options.unlabelled, *["-1"] * self.array])
        if count := cells.holding(unexpected).sum():
            found = cells.values[unexpected]
            self.note(
                f"cells read as no label ({listing(found, 6)}): {count:,}. --keep-class={found[0]} keeps one."
            )
        voted = cells.values[blank & (cells.votes > 0)]
        self.options = replace(self.options, unlabelled=sorted({*self.options.unlabelled, *voted}))

    def _holds_quantity(self, cells: Cells) -> bool:
        voted = np.flatnonzero(cells.votes)
        voted = voted[:: len(voted) // (4 * MAX_CLASSES) + 1]  # a sample that still passes the class limit
        sheet = self.sheets[next(iter(self.options.labels))]
        sheet = replace(sheet, columns={"label": as_cells(cells.values[voted])})
        weighted = sheet.take(np.repeat(np.arange(len(voted)), cells.votes[voted].clip(max=3)))
        if not len(voted) or infer_kind(weighted, "label") != "number":
            return False
        try:
            numbers = read_numbers(sheet, "label", {})
        except InputError:  # A few cells are no numbers. If the rest are a quantity, those are refused later.
            if find_separator(cells):
                return False
            text = tidy_numbers(series(sheet.text("label"))).str.replace(",(?=[0-9]{3})", "", regex=True)
            numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce").to_numpy(np.float64)
        finite = np.isfinite(numbers)
        if not finite.any():
            return False
        numbers, counts = numbers[finite], cells.votes[voted][finite]
        quantity = is_quantity(numbers, counts)
        if remark := doubt(numbers, counts, quantity):
            self.note(remark)
        return quantity

    def _read_numbers(self, cells: Cells) -> ParsedTargets:
        values, start, spelling = np.full(len(cells.codes), np.nan), 0, dict(self.options.spelling)
        for node_type, sheet in self.sheets.items():
            rows, start = slice(start, start + len(sheet)), start + len(sheet)
            for name in self.options.labels.get(node_type, ()):
                if (empty := cells.codes[rows] < 0).any():
                    column = pc.if_else(pa.array(empty), None, sheet.columns[name])
                    sheet = replace(sheet, columns={**sheet.columns, name: column})
                fix = ", or name it with --unlabelled. If the labels are classes, pass --task classification"
                values[rows] = read_numbers(sheet, name, spelling, fix)
        if spelling.pop("assumed", False):
            self.note(f"read with {spelling['decimal']!r} as its decimal mark.")
        options = replace(self.options, spelling=spelling)
        return ParsedTargets(Regression.name, [], values[:, None], ~np.isnan(values), options)

    def _read_classes(self, cells: Cells, task: str | None, known: Sequence[str]) -> ParsedTargets:
        separator = self.options.separator
        if task == Classification.name:
            separator = None
        elif separator is None:
            separator = find_separator(cells, task == MultiLabel.name)
        elif not separator:
            separator = ITEM_BREAK if task else None
        names, matrix, respelled = parse_classes(cells, separator, known)
        if respelled:
            self.note(f"labels read in their usual spelling: {listing(respelled, 6)}.")
        if task is None and self.options.separator is None and separator is None:
            self._note_unsplit(cells)
        task = Classification.name if separator is None else MultiLabel.name
        options = self.options if separator == ITEM_BREAK else replace(self.options, separator=separator)
        return ParsedTargets(task, names, matrix, np.diff(matrix.indptr) > 0, options)

    def _note_unsplit(self, cells: Cells) -> None:
        values = cells.values[cells.votes > 0]
        if len(marks := values.str.extract("([|;])", expand=False).dropna()):
            self.note(
                f"read as one class each: {listing(values[values.str.contains(marks[0], regex=False)], 4)}."
                f" If they are several labels, pass --label-separator '{marks[0]}'."
            )

    def _read_flags(self, cells: Cells, task: str | None, known: Sequence[str]) -> ParsedTargets:
        """Columns of 0 and 1. A row of zeros has no label if they are one-hot, and else negatives only."""
        if task == Regression.name:
            raise self.refusal("regression predicts one number, so it takes one column.")
        names, matrix, _ = parse_classes(cells, ITEM_BREAK, known, verbatim=True)
        ones, filled = np.diff(matrix.indptr), cells.codes >= 0
        zeros = filled & (ones == 0)
        zeros_are_blank = "0" in self.options.unlabelled
        marks_gaps = self.matrix and any(
            self.sheets[t].columns[names[0]].null_count and (zeros & cells.voters).any()
            for t, names in self.options.labels.items()
        )
        if task is None:
            several = (ones[cells.voters] > 1).any() or (marks_gaps and not zeros_are_blank)
            task = MultiLabel.name if several or self.several_columns else Classification.name
        if task == Classification.name and (ones[cells.voters] > 1).any():
            count = (ones[cells.voters] > 1).sum()
            raise self.refusal(f"classification needs one class a node, and {count:,} nodes have several.")
        if zeros.any() and not zeros_are_blank and not self.options.task:
            self.note(
                f"rows of zeros read as nodes that have none of the labels: {zeros.sum():,}. If they are"
                " unlabelled, pass --unlabelled 0."
                if task == MultiLabel.name
                else f"rows of zeros in a one-hot matrix read as unlabelled: {zeros.sum():,}. If these nodes"
                " have none of the labels, pass --task multilabel."
            )
        if task == Classification.name and (ones > 1).any():  # test nodes, whose class is then unseen
            names, matrix, _ = parse_classes(cells.without(cells.values == ITEM_BREAK), None, known, True)
        labelled = filled if task == MultiLabel.name and not zeros_are_blank else ones > 0
        return ParsedTargets(task, names, matrix, labelled, self.options)
