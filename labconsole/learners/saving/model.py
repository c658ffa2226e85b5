"""A loaded model, which also knows its task, its classes' names and how its matrix was made."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from labconsole.data.options import DECIMAL_MARKS
from labconsole.data.streams.splitting import validation_split
from labconsole.data.table import Column, Numbers, as_categories
from labconsole.errors import LabError
from labconsole.learners.base import (
    Features,
    Learner,
    Monitor,
    Probabilities,
    Rows,
    State,
    answer_of,
)
from labconsole.learners.plugins.seeding import seed_globals
from labconsole.tasks import Answer, Targets
from labconsole.text import plural, quoted_list

if TYPE_CHECKING:
    from labconsole.data.encoding.new_rows import NewRows


class SavedModel(Learner):
    """What `load_model` returns.

    Its methods take raw rows, as a pandas DataFrame or the path of a data file, or else the
    finished matrix as an array.

    `encoding` lists the raw columns in the matrix's order. A numeric one has `name`, `median`,
    `mean` and `scale`. A categorical one has `name` and `levels`, one for each one-hot column.
    """

    def __init__(
        self,
        name: str,
        learner: Learner,
        class_names: Sequence[str],
        encoding: Sequence[Mapping[str, Any]],
        *,
        origin: Mapping[str, Any],
        segments: int,
        save_model: Callable[..., bool],
    ) -> None:
        super().__init__(learner.context, learner.settings)
        self.name = name
        self.class_names = tuple(class_names)
        self.encoding = tuple(encoding)
        self._learner = learner
        self._origin = origin
        self._segments = segments
        self._save_model = save_model

    @property
    def task(self) -> str:
        """Either "classification" or "regression", which has no `class_names`."""
        return self.context.task.name

    def predict(self, x: Any) -> NDArray[Any]:
        """Return each row's likeliest class by name, or its number in the target's own units."""
        answer = self._answer(self._matrix(x))
        if self.context.regression:
            return answer
        return np.array(self.class_names)[answer.argmax(axis=1)]

    def predict_proba(self, x: Any) -> Probabilities:
        """Return one column for each of `class_names`."""
        if self.context.regression:
            raise LabError(
                f"This {self.name} predicts a number, so it has no probabilities. Call predict."
            )
        return self._answer(self._matrix(x))

    def partial_fit(self, x: Any, labels: Any = None) -> Self:
        """Learns the rows as one more segment. Only an incremental model can.

        `labels` has one of `class_names`, or for regression a number, for each row. Without it,
        the rows must have the column that was the target in training. The features' scales and
        categories stay as they were.
        """
        if not self._learner.incremental:
            raise LabError(
                f"{self.name} is not incremental: it learns from all its rows at once. "
                "Run it again on the old and the new rows, or use a model such as imlp-plus."
            )
        y = self._targets(x, labels)
        matrix = self._matrix(x)
        if len(y) != len(matrix) or not len(y):
            raise LabError(
                f"There are {plural(len(y), 'label')} for {plural(len(matrix), 'row')}. "
                "Pass at least one row, and one label for each."
            )
        train, validation = np.arange(len(y)), np.arange(0)
        if self._learner.uses_validation:
            train, validation = validation_split(y, self._segments, self.context.task)
        if ":" in self.name:  # an outside class may draw from the global generators, as in its run
            seed_globals(self.context.seed, self._segments)
        self.fit(Rows(matrix[train], y[train]), Rows(matrix[validation], y[validation]), Monitor())
        self._segments += 1
        return self

    def save(self, path: str | Path) -> None:
        """Writes the model as it is now, for `load_model`."""
        self._save_model(
            Path(path).expanduser(),
            self.name,
            self._learner,
            self.class_names,
            self.encoding,
            origin=self._origin,
            segments=self._segments,
        )

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        self._learner.fit(train, validation, monitor)

    def state(self) -> State | None:
        return self._learner.state()

    def load_state(self, state: State) -> None:
        self._learner.load_state(state)

    def _answer(self, matrix: Features) -> Answer:
        if not len(matrix):
            return np.zeros((0, len(self.class_names)) if self.class_names else 0)
        try:
            answer = answer_of(self._learner, matrix)
        except (IndexError, ValueError) as error:
            if ":" in self.name:
                raise
            # The matrix is sound, and the row that loading tried cannot reach every node of a tree.
            raise LabError(f"This {self.name}'s file is damaged. Use another copy.") from error
        # An outside regressor may answer with a column.
        return answer if self.class_names else np.asarray(answer, np.float64).reshape(len(matrix))

    def _matrix(self, x: Any) -> Features:
        features = self.context.features
        if _is_raw(x):
            if not self.encoding:
                raise LabError("This model was saved without its columns. Pass it a NumPy matrix.")
            return self._read(x, self.encoding).matrix(features)
        fix = f"Pass a DataFrame of raw rows, or finite numbers in rows of {features}."
        try:
            matrix = np.ascontiguousarray(x, dtype=np.float32)
        except (TypeError, ValueError) as error:
            raise LabError(f"These rows are not a matrix of numbers. {fix}") from error
        if matrix.ndim != 2 or matrix.shape[1] != features:
            raise LabError(f"This matrix has the shape {matrix.shape}. {fix}")
        if not np.isfinite(matrix).all():
            raise LabError(f"This matrix has gaps or infinities. {fix}")
        return matrix

    def _read(self, x: Any, columns: Sequence[Mapping[str, Any]]) -> "NewRows":
        from labconsole.data.encoding.new_rows import NewRows

        return NewRows(x, columns, self._origin.get("reading", {}))

    def _targets(self, x: Any, labels: Any) -> Targets:
        from labconsole.data.encoding.new_rows import series_categories, series_numbers

        name, regression = self._origin.get("target"), self.context.regression
        mark = DECIMAL_MARKS.get(self._origin.get("reading", {}).get("decimal"), ".")
        column: Column
        from_frame = True
        if labels is None:
            if not (_is_raw(x) and name):
                raise LabError(
                    "These rows have no labels. Pass them too: partial_fit(rows, labels)."
                )
            kind = {"decimal": mark} if regression else {"levels": ()}
            rows = self._read(x, [*self.encoding, {"name": name, **kind}])
            column, from_frame = rows.columns[name], rows.from_frame
        elif regression:
            column = series_numbers(name or "labels", labels, mark)
        else:
            column = series_categories(labels)

        if not (regression and isinstance(column, Numbers)):
            return self._class_codes(column, from_frame=from_frame)
        if (missing := np.isnan(column.values)).any():
            raise LabError(
                f"{np.count_nonzero(missing):,} of the {plural(len(column), 'label')} are empty, "
                "infinite or beyond 3.4e38. Leave those rows out."
            )
        return column.values

    def _class_codes(self, column: Column, *, from_frame: bool) -> Targets:
        from labconsole.data.encoding.level_matching import LevelMatcher

        matcher = LevelMatcher(self.class_names, from_frame=from_frame)
        matched = matcher.match(as_categories(column))
        if strangers := list(matched.unknown):
            raise LabError(
                f"The labels {quoted_list(strangers)} are not among the model's classes "
                f"({quoted_list(self.class_names)}). Leave those rows out, or train a new model."
            )
        return matched.places.astype(np.int64)


def _is_raw(x: Any) -> bool:
    return hasattr(x, "columns") or isinstance(x, str | os.PathLike)
