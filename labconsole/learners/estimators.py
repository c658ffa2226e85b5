"""Incremental learners as scikit-learn classifiers."""

import math
import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from labconsole.errors import LabError
from labconsole.learners.base import Context, Features, Labels, Monitor, Probabilities, Rows
from labconsole.learners.registry import create_learner, model_info
from labconsole.learners.runtime import limit_threads, resolve_device

_SPLIT_SEED = 42
_VALIDATION_SHARE = 0.15
_PREDICTION_ROWS = 128
# In a shuffled stream, a segment that should hold this many rows of a class never has none.
_ROWS_SURELY_PRESENT = 20


class EstimatorError(LabError, ValueError):
    """Bad input, in the type that scikit-learn's users catch."""


class StreamClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier around the incremental model that `model_name` names.

    A subclass's `__init__` only stores its arguments: any of the model's settings, under their
    own names, and the five annotated below.
    """

    model_name: ClassVar[str]
    segment_size: int
    shuffle: bool
    random_state: Any
    device: str
    threads: int

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Start from nothing, and learn the rows as a stream of segments of `segment_size`."""
        self.__dict__.pop("learner_", None)
        x, labels = self._checked(X, y, first=True)
        self._require_count("segment_size")
        if not isinstance(self.shuffle, bool | np.bool_):
            raise EstimatorError(f"shuffle is {self.shuffle!r}. Give True or False.")
        self._start(np.unique(labels))
        codes = self._encoded(labels)
        order = np.arange(len(codes))
        if self.shuffle:
            order = np.random.default_rng(self.learner_.context.seed).permutation(order)
        segments = np.array_split(order, max(1, len(order) // self.segment_size))
        _warn_if_sorted(codes, segments)
        for rows in segments:
            self._learn(Rows(x[rows], codes[rows]))
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn one segment. The first call fixes the settings, and the classes (default: y's)."""
        first = not self.__sklearn_is_fitted__()
        x, labels = self._checked(X, y, first=first)
        if first:
            self.classes_ = np.unique(labels if classes is None else classes)
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise EstimatorError(
                f"classes differs from the first call's, {self.classes_.tolist()}. "
                "Give the same ones, or leave it out."
            )
        codes = self._encoded(labels)
        if first:
            self._start(self.classes_)
        self._learn(Rows(x, codes))
        return self

    def predict_proba(self, X: ArrayLike) -> Probabilities:
        """One column for each of `classes_`."""
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float32, reset=False)
        # BLAS rounds by the shape it is given. With one shape, no row's answer depends on others.
        block = np.zeros((_PREDICTION_ROWS, x.shape[1]), dtype=np.float32)
        probabilities = np.empty((len(x), len(self.classes_)))
        with limit_threads(self.learner_.context.threads):
            for start in range(0, len(x), len(block)):
                rows = x[start : start + len(block)]
                block[: len(rows)] = rows
                answers = self._answer(block)
                probabilities[start : start + len(rows)] = answers[: len(rows)]
        return probabilities

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "learner_")

    def __getstate__(self) -> dict[str, Any]:
        # Plain arrays load on a machine without the GPU, and with another version of torch.
        state = dict(super().__getstate__())
        if learner := state.pop("learner_", None):
            state["learner_"] = (learner.context, learner.settings, learner.state())
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        saved = state.pop("learner_", None)
        super().__setstate__({"autograd": False, **state})  # older pickles lack it
        if saved:
            context, settings, arrays = saved
            device = resolve_device("auto" if context.device == "cuda" else "cpu", network=True)
            context = replace(context, device=device)
            self.learner_ = create_learner(self.model_name, context, settings)
            self.learner_.load_state(arrays)

    def _answer(self, block: Features) -> Probabilities:
        return self.learner_.predict_proba(block)

    def _checked(self, X: ArrayLike, y: ArrayLike, *, first: bool) -> tuple[Features, NDArray[Any]]:
        x, labels = validate_data(self, X, y, dtype=np.float32, order="C", reset=first)
        check_classification_targets(labels)
        return x, labels

    def _require_count(self, name: str) -> None:
        value = getattr(self, name)
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
            raise EstimatorError(f"{name} is {value!r}. Give a whole number of at least 1.")

    def _start(self, classes: NDArray[Any]) -> None:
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
            context = Context(self.n_features_in_, len(classes), seed, int(self.threads), device)
            self.learner_ = create_learner(self.model_name, context, settings)
        except LabError as error:
            raise EstimatorError(str(error)) from None
        self.classes_ = classes
        self.n_segments_ = 0

    def _encoded(self, labels: NDArray[Any]) -> Labels:
        present, places = np.unique(labels, return_inverse=True)
        code_of = {label: code for code, label in enumerate(self.classes_.tolist())}
        if unknown := [label for label in present.tolist() if label not in code_of]:
            raise EstimatorError(
                f"The label {unknown[0]!r} is not among the classes. "
                "List every class in `classes` at the first call of partial_fit."
            )
        return np.array([code_of[label] for label in present.tolist()], dtype=np.int64)[places]

    def _learn(self, segment: Rows) -> None:
        train, validation = segment, Rows(segment.x[:0], segment.y[:0])
        if self.learner_.uses_validation:
            train, validation = _hold_out(segment, _SPLIT_SEED + self.n_segments_)
        with limit_threads(self.learner_.context.threads):
            self.learner_.fit(train, validation, Monitor())
        self.n_segments_ += 1


class IMLPClassifier(StreamClassifier):
    """IMLP: an MLP that learns segment by segment, attending to earlier segments' mean features.

    It expects scaled numbers with no gaps, so put it behind a scaler and an imputer.

    Parameters
    ----------
    window : earlier segments whose mean features are kept.
    hidden, depth : the last hidden layer's width (the others are twice it), and their number.
    attention, temperature : whether the memory is used, and the divisor of its scores.
    learning_rate, weight_decay, batch_size : Adam's settings.
    epochs, patience : the most epochs a segment, and how many may pass without a higher
        balanced accuracy on the 15% of it that is held out.
    segment_size : rows in each of `fit`'s segments; the remainder is spread over them.
    shuffle : whether `fit` shuffles the rows before cutting them into segments.
    random_state : an int, a RandomState or None.
    device, threads : "cpu", "cuda" or "auto", and the CPU threads to use.
    autograd : whether to use autograd even where a hand-written backward pass is faster.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_ : as everywhere in scikit-learn.
    n_segments_ : segments learnt so far.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = IMLPClassifier(epochs=5).fit(X[:1000] / 16, y[:1000])
    >>> model.n_segments_, model.predict_proba(X[1000:1003] / 16).shape
    (2, (3, 10))
    """

    model_name = "imlp"

    def __init__(
        self,
        *,
        window: int = 10,
        hidden: int = 256,
        depth: int = 2,
        attention: bool = True,
        temperature: float = 1.0,
        learning_rate: float = 1e-3,
        weight_decay: float = 1e-5,
        batch_size: int = 128,
        epochs: int = 100,
        patience: int = 10,
        segment_size: int = 500,
        shuffle: bool = False,
        random_state: Any = 42,
        device: str = "cpu",
        threads: int = 1,
        autograd: bool = False,
    ) -> None:
        self.window = window
        self.hidden = hidden
        self.depth = depth
        self.attention = attention
        self.temperature = temperature
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.epochs = epochs
        self.patience = patience
        self.segment_size = segment_size
        self.shuffle = shuffle
        self.random_state = random_state
        self.device = device
        self.threads = threads
        self.autograd = autograd


def _hold_out(segment: Rows, seed: int) -> tuple[Rows, Rows]:
    """The split that a run makes: stratified where it can be, and a lone row on both sides."""
    rows = len(segment.y)
    if rows == 1:
        return segment, segment
    held = math.ceil(_VALIDATION_SHARE * rows)
    counts = np.unique(segment.y, return_counts=True)[1]
    can_stratify = counts.min() >= 2 and len(counts) <= min(held, rows - held)
    x, x_held, y, y_held = train_test_split(
        *segment, test_size=held, random_state=seed, stratify=segment.y if can_stratify else None
    )
    return Rows(x, y), Rows(x_held, y_held)


def _warn_if_sorted(codes: Labels, segments: list[NDArray[Any]]) -> None:
    common = np.flatnonzero(np.bincount(codes) >= _ROWS_SURELY_PRESENT * len(segments))
    lacking = sum(not np.isin(common, codes[rows]).all() for rows in segments)
    if lacking:
        warnings.warn(
            f"In this row order {lacking} of {len(segments)} segments lack a common class, which "
            "the model may forget. If the order is not time, set shuffle=True.",
            stacklevel=3,
        )
