"""A loaded model, which also knows its classes' names and how its matrix was made."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from labconsole.data.splitting import validation_split
from labconsole.data.table import Categories, as_categories, listed
from labconsole.errors import LabError
from labconsole.learners.base import Features, Labels, Learner, Monitor, Probabilities, Rows, State
from labconsole.learners.seeding import seed_globals
from labconsole.text import plural

if TYPE_CHECKING:
    from labconsole.data.new_rows import NewRows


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

    def predict(self, x: Any) -> NDArray[np.str_]:
        """The name of each row's likeliest class."""
        return np.array(self.class_names)[self._predict(self._matrix(x)).argmax(axis=1)]

    def predict_proba(self, x: Any) -> Probabilities:
        """One column for each of `class_names`."""
        return self._predict(self._matrix(x))

    def partial_fit(self, x: Any, labels: Any = None) -> Self:
        """Learns the rows as one more segment. Only an incremental model can.

        `labels` has one of `class_names` for each row. Without it, the rows must have the column
        that was the target in training. Scales and categories stay as they were.
        """
        if not self._learner.incremental:
            raise LabError(
                f"{self.name} is not incremental: it learns from all its rows at once. "
                "Run it again on the old and the new rows, or use a model such as imlp-plus."
            )
        y = self._labels(x, labels)
        matrix = self._matrix(x)
        if len(y) != len(matrix) or not len(y):
            raise LabError(
                f"There are {plural(len(y), 'label')} for {plural(len(matrix), 'row')}. "
                "Pass at least one row, and one label for each."
            )
        train, validation = np.arange(len(y)), np.arange(0)
        if self._learner.uses_validation:
            train, validation = validation_split(y, self._segments)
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

    def _predict(self, matrix: Features) -> Probabilities:
        if not len(matrix):
            return np.zeros((0, len(self.class_names)))
        try:
            return self._learner.predict_proba(matrix)
        except (IndexError, ValueError) as error:
            if ":" in self.name:
                raise
            # The matrix is sound, and the row that loading tried cannot reach every node of a tree.
            raise LabError(f"This {self.name}'s file is damaged. Use another copy.") from error

    def _matrix(self, x: Any) -> Features:
        features = self.context.features
        if _is_raw(x):
            if not self.encoding:
                raise LabError("This model was saved without its columns. Pass it a NumPy matrix.")
            return self._read(x).matrix(features)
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

    def _read(self, x: Any, target: str | None = None) -> "NewRows":
        from labconsole.data.new_rows import NewRows

        return NewRows(x, self.encoding, self._origin.get("reading", {}), target)

    def _labels(self, x: Any, labels: Any) -> Labels:
        from labconsole.data.level_matching import LevelMatcher
        from labconsole.data.new_rows import series_categories

        column: Categories
        if labels is not None:
            column, from_frame = series_categories(labels), True
        elif _is_raw(x) and (target := self._origin.get("target")):
            rows = self._read(x, target)
            column, from_frame = as_categories(rows.columns[target]), rows.from_frame
        else:
            raise LabError("These rows have no labels. Pass them too: partial_fit(rows, labels).")
        matched = LevelMatcher(self.class_names, from_frame=from_frame).match(column)
        if strangers := list(matched.unknown):
            raise LabError(
                f"The labels {listed(strangers)} are not among the model's classes "
                f"({listed(self.class_names)}). Leave those rows out, or train a new model."
            )
        return matched.places.astype(np.int64)


def _is_raw(x: Any) -> bool:
    return hasattr(x, "columns") or isinstance(x, str | os.PathLike)
