"""What the scikit-learn classifiers and regressors around incremental models share."""

import inspect
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Self, cast, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from labconsole.data.encoding.one_row import RowReader, only_row
from labconsole.data.encoding.raw_rows import RawRows, Schema
from labconsole.data.streams.splitting import validation_split
from labconsole.data.table import LARGEST_FLOAT32
from labconsole.errors import LabError
from labconsole.learners.base import (
    Context,
    Features,
    Labels,
    Monitor,
    Probabilities,
    Rows,
    answer_of,
)
from labconsole.learners.registry import create_learner, model_info
from labconsole.learners.runtime import limit_threads, resolve_device
from labconsole.tasks import Answer, Targets

_BLOCK_ROWS = 128
# In a shuffled stream, a segment that should hold this many rows of a class never has none.
_ROWS_SURELY_PRESENT = 20
_STEPS_AGAINST_A_SORT = 0.05

_SHARED_TEXT = """
segment_size : rows in each of `fit`'s segments; the remainder is spread over them.
shuffle : whether `fit` shuffles the rows first; "auto" does so if they are grouped by target.
random_state : an int, a RandomState or None.
device, threads : "cpu", "cuda" or "auto", and the CPU threads to use.

Attributes
----------
{attributes} : as everywhere in scikit-learn.
n_segments_ : segments learnt so far."""


class EstimatorError(LabError, ValueError):
    """Bad input, in the type that scikit-learn's users catch."""


@dataclass_transform(kw_only_default=True, eq_default=False)
def with_settings(cls: type) -> Any:
    """Makes the class's annotated attributes the keyword arguments of its `__init__`."""
    return dataclass(kw_only=True, eq=False, repr=False)(cls)


@with_settings
class StreamEstimator(BaseEstimator, ABC):
    """A scikit-learn estimator around the incremental model that `model_name` names.

    A model has one subclass, made `with_settings`, that lists its settings and whose docstring
    ends with their Parameters section. Its estimators derive from `StreamClassifier` or
    `StreamRegressor` and then from that class, whose text replaces `{settings}` in their own.
    """

    model_name: ClassVar[str]
    _takes_tables: ClassVar[bool] = False  # It takes gaps, and a DataFrame's other types.
    _attributes: ClassVar[str] = "n_features_in_, feature_names_in_"
    _small_block_rows: ClassVar[int] = 4  # MKL rounds so many rows as it does a whole block.

    segment_size: int = 500
    shuffle: bool | str = "auto"
    random_state: Any = 42
    device: str = "cpu"
    threads: int = 1

    _schema, _takes_gaps = cast(Schema, ()), False  # These hold for a pickle of 0.1.0.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "{settings}" in (text := inspect.cleandoc(cls.__doc__ or "")):
            shared = _SHARED_TEXT.format(attributes=cls._attributes)
            cls.__doc__ = text.replace("{settings}", f"{inspect.getdoc(cls.__bases__[-1])}{shared}")

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Start from nothing, and learn the rows as a stream of segments of `segment_size`."""
        self.__dict__.pop("learner_", None)
        x, given = self._checked(X, y, first=True)
        self._require_count("segment_size")
        if not (isinstance(self.shuffle, bool | np.bool_) or self.shuffle == "auto"):
            raise EstimatorError(f"shuffle is {self.shuffle!r}. Give True, False or 'auto'.")
        targets = self._start_on(given)
        order, count = np.arange(len(targets)), max(1, len(targets) // self.segment_size)
        grouped = count > 1 and self._is_grouped(np.array_split(targets, count))
        if grouped if self.shuffle == "auto" else self.shuffle:
            order = np.random.default_rng(self.learner_.context.seed).permutation(order)
        for rows in np.array_split(order, count):
            self._learn(Rows(x[rows], targets[rows]))
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_tables
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "learner_")

    def __getstate__(self) -> dict[str, Any]:
        # Plain arrays load on a machine without the GPU, and with another version of torch.
        state = dict(super().__getstate__())
        state.pop("_row_reader", None)
        if learner := state.pop("learner_", None):
            state["learner_"] = (learner.context, learner.settings, learner.state())
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        saved = state.pop("learner_", None)
        super().__setstate__(state)
        if saved:
            context, settings, arrays = saved
            device = resolve_device("auto" if context.device == "cuda" else "cpu", network=True)
            context = replace(context, device=device)
            self.learner_ = create_learner(self.model_name, context, settings)
            self.learner_.load_state(arrays)

    @abstractmethod
    def _checked(self, X: ArrayLike, y: ArrayLike, *, first: bool) -> tuple[Features, Targets]: ...

    @abstractmethod
    def _start_on(self, given: Targets) -> Targets:
        """Calls `_start`, and returns the targets as the model takes them."""

    @abstractmethod
    def _is_grouped(self, segments: list[Targets]) -> bool:
        """Return whether these segments' targets differ as those of a sorted table do."""

    def _answer(self, block: Features) -> Answer:
        return answer_of(self.learner_, block)

    def _answers(self, X: ArrayLike) -> Answer:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        # scikit-learn's checks and pandas take longer than one row's prediction.
        if self._schema:
            raw = self._plain_row(X) or self._raw_rows(X, first=False)
            with limit_threads(self.learner_.context.threads):
                return answer_of(self.learner_, raw)
        if (x := self._plain_numbers(X)) is None:
            x = validate_data(self, X, reset=False, **self._array_checks())
        # BLAS rounds by the shape that it is given, so the rows are padded to one of two shapes.
        size = self._small_block_rows if len(x) <= self._small_block_rows else _BLOCK_ROWS
        block, answers = np.zeros((size, x.shape[1]), dtype=np.float32), []
        with limit_threads(self.learner_.context.threads):
            for start in range(0, len(x), len(block)):
                rows = x[start : start + len(block)]
                block[: len(rows)] = rows
                answers.append(self._answer(block)[: len(rows)])
        return np.concatenate(answers)

    def _is_named_as_in_fit(self, x: Any) -> bool:
        names = getattr(self, "feature_names_in_", None)
        if names is None:
            return type(x) is np.ndarray
        return hasattr(x, "iloc") and x.ndim == 2 and x.columns.tolist() == names.tolist()

    def _plain_numbers(self, X: Any) -> Any:
        """Return the rows as an array if scikit-learn would accept them in silence, or None."""
        if not self._is_named_as_in_fit(X) or X.shape[1:] != (self.n_features_in_,) or not len(X):
            return None
        x = X if isinstance(X, np.ndarray) else X.to_numpy()
        if x.dtype.kind not in "biuf":
            return None
        largest = np.fmax if self._takes_gaps else np.maximum
        return x if float(largest.reduce(np.abs(x), axis=None)) <= LARGEST_FLOAT32 else None

    def _plain_row(self, X: Any) -> RawRows | None:
        cells = only_row(X) if self._is_named_as_in_fit(X) else None
        return self._row_reader.read(cells) if cells else None

    @cached_property
    def _row_reader(self) -> RowReader:
        encoder = getattr(self.learner_, "encoder", None)
        return RowReader(self._schema, encoder.known_levels() if encoder else {}, {})

    def _validated(self, X: Any, y: ArrayLike, *, first: bool) -> tuple[Any, Targets]:
        if first:
            self._schema, self._takes_gaps = (), self._takes_tables
        typed = self._takes_tables and hasattr(X, "iloc") and np.ndim(X) == 2
        if (typed and any(t.kind not in "iuf" for t in X.dtypes)) if first else self._schema:
            labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None)
            check_consistent_length(X, labels)
            return self._raw_rows(X, first=first), labels
        return validate_data(self, X, y, order="C", reset=first, **self._array_checks())

    def _array_checks(self) -> dict[str, Any]:
        return {"dtype": np.float32, "ensure_all_finite": "allow-nan" if self._takes_gaps else True}

    def _raw_rows(self, X: Any, *, first: bool) -> RawRows:
        from labconsole.learners.estimators import frames

        if np.ndim(X) != 2 or not all(np.shape(X)):
            raise EstimatorError(f"X has the shape {np.shape(X)}. Give rows and columns.")
        validate_data(self, X, skip_check_array=True, reset=first)
        try:
            self._schema = frames.schema_of(X) if first else self._schema
            return frames.raw_rows(self._schema, X)
        except LabError as error:
            raise EstimatorError(str(error)) from None

    def _require_count(self, name: str) -> None:
        value = getattr(self, name)
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
            raise EstimatorError(f"{name} is {value!r}. Give a whole number of at least 1.")

    def _start(self, classes: int) -> None:
        self._require_count("threads")
        info = model_info(self.model_name)
        settings = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params().items()
            if name in info.parameters
        }
        generator = check_random_state(self.random_state)
        is_seed = isinstance(self.random_state, Integral)
        seed = int(self.random_state if is_seed else generator.randint(2**31 - 1))
        try:
            device = resolve_device(self.device, info.network)
            context = Context(self.n_features_in_, classes, seed, int(self.threads), device)
            context = replace(
                context, schema=self._schema, unscaled=self._takes_gaps, temporal=not self.shuffle
            )
            self.learner_ = create_learner(self.model_name, context, settings)
        except LabError as error:
            raise EstimatorError(str(error)) from None
        self.n_segments_ = 0

    def _learn(self, segment: Rows) -> None:
        with limit_threads(self.learner_.context.threads):
            self.learner_.fit(*self._split(segment), Monitor())
        self.n_segments_ += 1
        self.__dict__.pop("_row_reader", None)

    def _split(self, segment: Rows) -> tuple[Rows, Rows]:
        """Split a segment into the training and validation rows that a run would make."""
        x, y = segment
        if not self.learner_.uses_validation:
            return segment, Rows(x[:0], y[:0])
        kept, held = validation_split(y, self.n_segments_, self.learner_.context.task)
        return Rows(x[kept], y[kept]), Rows(x[held], y[held])


class StreamClassifier(ClassifierMixin, StreamEstimator):
    _attributes = f"classes_, {StreamEstimator._attributes}"
    classes_: NDArray[Any]

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn one segment. The first call fixes the settings, and the classes (default: y's).

        imlp-lean gains a class when a later segment has a new label.
        """
        first = not self.__sklearn_is_fitted__()
        x, labels = self._checked(X, y, first=first)
        if first:
            codes = self._start_on(labels, classes)
        elif classes is None or np.array_equal(np.unique(classes), self.classes_):
            self._gain_classes(labels)
            codes = _encoded(labels, self.classes_)
        else:
            raise EstimatorError(
                f"classes differs from the first call's, {self.classes_.tolist()}. "
                "Give the same ones, or leave it out."
            )
        self._learn(Rows(x, codes))
        return self

    def predict_proba(self, X: ArrayLike) -> Probabilities:
        """Return one column for each of `classes_`."""
        return self._answers(X)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _checked(self, X: ArrayLike, y: ArrayLike, *, first: bool) -> tuple[Features, Targets]:
        x, labels = self._validated(X, y, first=first)
        check_classification_targets(labels)
        return x, labels

    def _gain_classes(self, labels: Targets) -> None:
        if {*np.unique(labels).tolist()} <= {*self.classes_.tolist()}:
            return
        classes = unique_labels(self.classes_, labels)  # It refuses to mix text and numbers.
        if wider := self.learner_.with_classes(len(classes), _encoded(self.classes_, classes)):
            self.learner_, self.classes_ = wider, classes

    def _start_on(self, given: Targets, classes: ArrayLike | None = None) -> Labels:
        known: NDArray[Any] = np.unique(given if classes is None else classes)
        codes = _encoded(given, known)
        self._start(len(known))
        self.classes_ = known
        return codes

    def _is_grouped(self, segments: list[Targets]) -> bool:
        counts = np.bincount(targets := np.concatenate(segments))
        common = np.flatnonzero(counts >= _ROWS_SURELY_PRESENT * len(segments))
        in_runs = np.count_nonzero(np.diff(targets)) < 2 * len(counts)
        return bool(in_runs) or not all(np.isin(common, labels).all() for labels in segments)


class StreamRegressor(RegressorMixin, StreamEstimator):
    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn one segment. The first call fixes the settings."""
        first = not self.__sklearn_is_fitted__()
        x, targets = self._checked(X, y, first=first)
        self._learn(Rows(x, self._start_on(targets) if first else targets))
        return self

    def predict(self, X: ArrayLike) -> Answer:
        """Return one number a row, in the units of `y`."""
        return self._answers(X)

    def _checked(self, X: ArrayLike, y: ArrayLike, *, first: bool) -> tuple[Features, Targets]:
        x, given = self._validated(X, y, first=first)
        try:
            targets = given.astype(np.float64)
        except (TypeError, ValueError):
            raise EstimatorError("y is not all numbers. For labels, use a classifier.") from None
        if not np.isfinite(targets).all():  # scikit-learn overlooks None and the text "nan"
            raise EstimatorError("y has a missing or infinite value. Leave those rows out.")
        return x, targets

    def _start_on(self, given: Targets) -> Targets:
        self._start(classes=0)
        return given

    def _is_grouped(self, segments: list[Targets]) -> bool:
        steps = np.diff(np.concatenate(segments))
        against = min(np.mean(steps > 0), np.mean(steps < 0))
        return bool(against < _STEPS_AGAINST_A_SORT * np.mean(steps != 0))


def _encoded(labels: Targets, classes: NDArray[Any]) -> Labels:
    present, places = np.unique(labels, return_inverse=True)
    code_of = {label: code for code, label in enumerate(classes.tolist())}
    if unknown := [label for label in present.tolist() if label not in code_of]:
        raise EstimatorError(
            f"The label {unknown[0]!r} is not among the classes. "
            "List every class in `classes` at the first call of partial_fit."
        )
    return np.array([code_of[label] for label in present.tolist()], dtype=np.int64)[places]
