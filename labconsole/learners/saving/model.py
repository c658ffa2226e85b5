"""A loaded model, which also knows its task, its classes' names and how its matrix was made."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from labconsole.data.encoding.one_row import RowReader, only_row
from labconsole.data.encoding.raw_rows import RawRows
from labconsole.data.limits import MAX_CLASSES
from labconsole.data.options import DECIMAL_MARKS
from labconsole.data.streams.splitting import validation_split
from labconsole.data.table import Column, Numbers, as_categories
from labconsole.errors import LabError
from labconsole.learners.base import (
    Context,
    Features,
    Learner,
    Monitor,
    Probabilities,
    Rows,
    State,
    answer_of,
)
from labconsole.learners.encoded import EncodedLearner
from labconsole.learners.plugins.seeding import seed_globals
from labconsole.tasks import Answer, Classification, Targets
from labconsole.text import plural, quoted_list

if TYPE_CHECKING:
    from labconsole.data.encoding.new_rows import KnownLevels, NewRows


class SavedModel(Learner):
    """What `load_model` returns.

    Its methods take raw rows, as a pandas DataFrame, a data file's path or a dict of one row.
    With `encoded=True` they take the finished matrix as an array.

    For the study's matrix, `encoding` lists the raw columns in the matrix's order. A numeric one
    has `name`, `median`, `mean` and `scale`, and becomes `(value - mean) / scale`. A categorical
    one has `name` and `levels`, and becomes a 0/1 column for each level. Under
    `--preprocess running` it is empty, and the model has an encoder.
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
        class_counts: Sequence[int] = (),
        save_model: Callable[..., bool],
    ) -> None:
        super().__init__(learner.context, learner.settings)
        self.name = name
        self.class_names = tuple(class_names)
        self._names = np.array(self.class_names)
        self.encoding = tuple(encoding)
        self.learner = learner
        self.origin = origin
        self._segments = segments
        self._class_counts = np.array(class_counts, np.intp)
        self._known: KnownLevels | None = None
        self._reader: tuple[KnownLevels, RowReader] | None = None
        self._save_model = save_model

    @property
    def task(self) -> str:
        """Either "classification" or "regression", which has no `class_names`."""
        return self.context.task.name

    def predict(self, x: Any, *, encoded: bool = False) -> NDArray[Any]:
        """Return each row's class by the run's `--decision`, or its number."""
        return self.decide(self.answer(self._rows(x, encoded=encoded)))

    def decide(self, answer: Answer) -> NDArray[Any]:
        if self.context.regression:
            return answer
        if len(counts := self._class_counts):
            return self._names[Classification.balanced(answer, counts)]
        return self._names[answer.argmax(axis=1)]

    def predict_proba(self, x: Any, *, encoded: bool = False) -> Probabilities:
        """Return one column for each of `class_names`."""
        if self.context.regression:
            raise LabError(
                f"This {self.name} predicts a number, so it has no probabilities. Call predict."
            )
        return self.answer(self._rows(x, encoded=encoded))

    def partial_fit(self, x: Any, labels: Any = None, *, encoded: bool = False) -> Self:
        """Learns the rows as one more segment. Only an incremental model can.

        `labels` has one of `class_names`, or for regression a number, for each row. Without it,
        the rows must have the column that was the target in training. An encoder learns from them
        too, while the study's matrix keeps its scales and categories.
        """
        if not self.learner.incremental:
            raise LabError(
                f"{self.name} is not incremental: it learns from all its rows at once. "
                "Run it again on the old and the new rows, or use a model such as imlp-plus."
            )
        y, new_classes = self._targets(x, labels)
        matrix = self._rows(x, encoded=encoded)
        if len(y) != len(matrix) or not len(y):
            raise LabError(
                f"There are {plural(len(y), 'label')} for {plural(len(matrix), 'row')}. "
                "Pass at least one row, and one label for each."
            )
        if new_classes:
            self._gain(new_classes)
        train, validation = np.arange(len(y)), np.arange(0)
        if self.learner.uses_validation:
            train, validation = validation_split(y, self._segments, self.context.task)
        if ":" in self.name:  # an outside class may draw from the global generators, as in its run
            seed_globals(self.context.seed, self._segments)
        self.fit(Rows(matrix[train], y[train]), Rows(matrix[validation], y[validation]), Monitor())
        self._segments += 1
        if len(self._class_counts):
            self._class_counts += np.bincount(y, minlength=self.context.classes)
        return self

    def save(self, path: str | Path) -> None:
        """Writes the model as it is now, for `load_model`."""
        self._save_model(
            Path(path).expanduser(),
            self.name,
            self.learner,
            self.class_names,
            self.encoding,
            origin=self.origin,
            segments=self._segments,
            class_counts=self._class_counts.tolist(),
        )

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        self._known = None
        self._taking(train.x).fit(train, validation, monitor)

    def state(self) -> State | None:
        return self.learner.state()

    def load_state(self, state: State) -> None:
        self._known = None
        self.learner.load_state(state)

    def _taking(self, x: Any) -> Learner:
        """Return the learner, or for a finished matrix the model behind its encoder."""
        finished = isinstance(self.learner, EncodedLearner) and not isinstance(x, RawRows)
        return self.learner.model if finished else self.learner  # type: ignore[attr-defined]

    def answer(self, matrix: Any) -> Answer:
        if not len(matrix):
            return np.zeros((0, len(self.class_names)) if self.class_names else 0)
        try:
            answer = answer_of(self._taking(matrix), matrix)
        except (IndexError, ValueError) as error:
            if ":" in self.name:
                raise
            # The matrix is sound, and the row that loading tried cannot reach every node of a tree.
            raise LabError(f"This {self.name}'s file is damaged. Use another copy.") from error
        # An outside regressor may answer with a column.
        return answer if self.class_names else np.asarray(answer, np.float64).reshape(len(matrix))

    def _rows(self, x: Any, *, encoded: bool) -> Any:
        schema, context = self.context.schema, self._taking(None).context
        if encoded or not (schema or self.encoding or _is_raw(x)):
            return self._checked_matrix(x, context)
        if not (schema or self.encoding):
            raise LabError("This model was saved without its columns. Pass it a NumPy matrix.")
        if not _is_raw(x):
            raise LabError(
                "An array has no column names, so it could hold raw or encoded rows. Pass raw rows "
                "as a DataFrame or a path, or add encoded=True for the finished matrix."
            )
        if schema and (cells := only_row(x)) and (row := self.plain_row(cells)):
            if self._reader and (unknown := self._reader[1].unknown(row)):
                from labconsole.data.encoding.new_rows import warn_of_unknown

                warn_of_unknown(unknown)
            return row
        return self.encode(self._read(x, self.steps()))

    def plain_row(self, row: Mapping[str, Any]) -> RawRows | None:
        """Read a dict quickly. Return None if it needs the general reader."""
        if not self.context.schema or self._taking(None).takes == "frame":
            return None
        known = self._known_levels()
        if self._reader is None or self._reader[0] is not known:
            replaced = self.origin.get("replaced", {})
            self._reader = known, RowReader(self.context.schema, known.levels, replaced)
        return self._reader[1].read(row)

    def encode(self, rows: "NewRows") -> Any:
        """Return what the learner takes: raw rows, or the study's matrix."""
        if schema := self.context.schema:
            return rows.raw_rows(schema, self._known_levels())
        return rows.matrix(self.encoding, self.context.features)

    def _known_levels(self) -> "KnownLevels":
        if self._known is None:
            from labconsole.data.encoding.new_rows import KnownLevels

            encoder = getattr(self.learner, "encoder", None)
            levels = encoder.known_levels() if encoder else {}
            self._known = KnownLevels(levels)
        return self._known

    def steps(self) -> Sequence[Mapping[str, Any]]:
        from labconsole.data.encoding.new_rows import reading_steps

        frames = self._taking(None).takes == "frame"
        return self.encoding or reading_steps(self.context.schema, unused=frames)

    def target_step(self) -> dict[str, Any]:
        mark = DECIMAL_MARKS.get(self.origin.get("reading", {}).get("decimal"), ".")
        kind = {"decimal": mark} if self.context.regression else {"levels": ()}
        return {"name": self.origin.get("target"), "target": True, **kind}

    def _checked_matrix(self, x: Any, context: Context) -> Features:
        features = context.features
        fix = f"Pass a DataFrame of raw rows, or finite numbers in rows of {features}."
        try:
            matrix = np.ascontiguousarray(x, dtype=np.float32)
        except (TypeError, ValueError) as error:
            raise LabError(f"These rows are not a matrix of numbers. {fix}") from error
        if matrix.ndim != 2 or matrix.shape[1] != features:
            raise LabError(f"This matrix has the shape {matrix.shape}. {fix}")
        if (np.isinf(matrix) if context.unscaled else ~np.isfinite(matrix)).any():
            raise LabError(f"This matrix has gaps or infinities. {fix}")
        return matrix

    def _read(self, x: Any, columns: Sequence[Mapping[str, Any]]) -> "NewRows":
        from labconsole.data.encoding.new_rows import NewRows

        return NewRows(x, columns, self.origin)

    def _targets(self, x: Any, labels: Any) -> tuple[Targets, list[str]]:
        """Return the targets, and the names of the classes that are new."""
        from labconsole.data.encoding.new_rows import series_categories, series_numbers

        name, regression = self.origin.get("target"), self.context.regression
        column: Column
        from_frame = True
        if labels is None:
            if not (_is_raw(x) and name):
                raise LabError(
                    "These rows have no labels. Pass them too: partial_fit(rows, labels)."
                )
            rows = self._read(x, [*self.steps(), self.target_step()])
            column, from_frame = rows.columns[name], rows.from_frame
        elif regression:
            column = series_numbers(name or "labels", labels, self.target_step()["decimal"])
        else:
            column = series_categories(labels)

        if not (regression and isinstance(column, Numbers)):
            return self._class_codes(column, from_frame=from_frame)
        if (missing := np.isnan(column.values)).any():
            raise LabError(
                f"{np.count_nonzero(missing):,} of the {plural(len(column), 'label')} are empty, "
                "infinite or beyond 3.4e38. Leave those rows out."
            )
        return column.values, []

    def _class_codes(self, column: Column, *, from_frame: bool) -> tuple[Targets, list[str]]:
        from labconsole.data.encoding.level_matching import LevelMatcher

        matcher = LevelMatcher(self.class_names, from_frame=from_frame)
        labels = as_categories(column)
        matched = matcher.match(labels)
        y, unknown = matched.places.astype(np.int64), matched.places < 0
        # Labels that are empty, or all unknown, are likelier a mistake than new classes.
        if unknown.any() and (unknown.all() or labels.codes[unknown].min() < 0):
            raise self._not_classes(list(matched.unknown))
        new, places = np.unique(labels.codes[unknown], return_inverse=True)
        y[unknown] = len(self.class_names) + places
        return y, [labels.levels[code] for code in new]

    def _gain(self, names: list[str]) -> None:
        had, classes = len(self.class_names), len(self.class_names) + len(names)
        wider = classes <= MAX_CLASSES and self.learner.with_classes(classes, np.arange(had))
        if not wider:
            raise self._not_classes(names)
        self.learner, self.context = wider, wider.context
        self.class_names += tuple(names)
        if len(self._class_counts):
            self._class_counts = np.pad(self._class_counts, (0, len(names)))

    def _not_classes(self, labels: list[str]) -> LabError:
        return LabError(
            f"The labels {quoted_list(labels)} are not among the model's classes "
            f"({quoted_list(self.class_names)}). Leave those rows out, or train a new model."
        )


def _is_raw(x: Any) -> bool:
    return hasattr(x, "columns") or isinstance(x, str | os.PathLike | Mapping)
