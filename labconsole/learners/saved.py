"""A loaded model, which also knows its classes' names and how its matrix was made."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labconsole.errors import LabError, suggest
from labconsole.learners.base import Features, Learner, Monitor, Probabilities, Rows, State

_MISSING_LEVEL = "missing"
_BLANKS = ("", "?")
_LARGEST = 1e18  # its square still fits float32


class SavedModel(Learner):
    """Predicts from raw rows in a pandas DataFrame, or from the matrix that it was trained on.

    `encoding` lists the raw columns in the matrix's order. A numeric one has `name`, `median`,
    `mean` and `scale`. A categorical one has `name` and `levels`, one for each one-hot column.
    """

    def __init__(
        self,
        name: str,
        learner: Learner,
        class_names: Sequence[str],
        encoding: Sequence[Mapping[str, Any]],
    ) -> None:
        super().__init__(learner.context, learner.settings)
        self.name = name
        self.class_names = tuple(class_names)
        self.encoding = tuple(encoding)
        self._learner = learner

    def predict(self, x: Any) -> NDArray[np.str_]:
        """The name of each row's likeliest class."""
        return np.array(self.class_names)[self.predict_proba(x).argmax(axis=1)]

    def predict_proba(self, x: Any) -> Probabilities:
        """One column for each of `class_names`."""
        return self._learner.predict_proba(self._matrix(x))

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        self._learner.fit(train, validation, monitor)

    def state(self) -> State | None:
        return self._learner.state()

    def load_state(self, state: State) -> None:
        self._learner.load_state(state)

    def _matrix(self, x: Any) -> Features:
        if hasattr(x, "columns"):
            return self._encode(x)
        features = self.context.features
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

    def _encode(self, frame: Any) -> Features:
        if not self.encoding:
            raise LabError("This model was saved without its columns. Pass it a NumPy matrix.")
        by_name = {" ".join(str(name).split()): values for name, values in frame.items()}
        matrix = np.zeros((len(frame), self.context.features), dtype=np.float32)
        start = 0
        for column in self.encoding:
            name = column["name"]
            if name not in by_name:
                raise LabError(f"The model needs a column {name!r}. {suggest(name, by_name)}")
            encode = _one_hot if "levels" in column else _standardised
            block = encode(by_name[name], column)
            matrix[:, start : start + block.shape[1]] = block
            start += block.shape[1]
        return matrix


def _standardised(values: Any, column: Mapping[str, Any]) -> NDArray[np.float64]:
    if values.dtype.kind not in "biuf":
        values = values.astype("string").str.strip()
        values = values.mask(values.isin([*_BLANKS, "NA"]))
    try:
        numbers = values.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise LabError(
            f"Column {column['name']!r} held numbers in training ({error}). Convert it first."
        ) from error
    filled = np.where(np.isfinite(numbers), numbers, column["median"])
    return ((filled - column["mean"]) / column["scale"]).clip(-_LARGEST, _LARGEST)[:, None]


def _one_hot(values: Any, column: Mapping[str, Any]) -> NDArray[np.bool_]:
    places = {level: place for place, level in enumerate(column["levels"])}
    codes, levels = values.factorize()
    # A gap has the code -1, and so takes the last of these.
    slots = [*(_place(level, places) for level in levels), places.get(_MISSING_LEVEL, -1)]
    return np.array(slots)[codes, None] == np.arange(len(places))


def _place(level: Any, places: Mapping[str, int]) -> int:
    """The level's one-hot column, or -1 for the first level and for unknown ones."""
    text = str(level).strip()
    spellings = [str(level), text]
    if text in _BLANKS:
        spellings.append(_MISSING_LEVEL)
    elif text.lower() in ("true", "false"):
        spellings.append(text.lower())
    elif text.removesuffix(".0").lstrip("-").isdigit():  # a gap turns whole codes into floats
        spellings.append(text.removesuffix(".0"))
    return next((places[each] for each in spellings if each in places), -1)
