"""Runs a classifier with scikit-learn's interface: by `fit`, or by `partial_fit`."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax
from sklearn.base import is_classifier

from labconsole.errors import LabError
from labconsole.learners.adapters import arguments
from labconsole.learners.base import Context, Features, Learner, Monitor, Probabilities, Rows, State
from labconsole.learners.classic.quiet import quietly
from labconsole.learners.info import Parameter, Setting
from labconsole.learners.seen_classes import SeenClassesLearner

_FROM_THE_RUN = ("random_state", "n_jobs")


class _Adapter(Learner):
    wrapped: ClassVar[type]
    parameters: ClassVar[Mapping[str, Parameter]]
    savable = False  # only pickle could hold it

    @classmethod
    def check_settings(cls, settings: Mapping[str, Setting]) -> None:
        with arguments.blaming_settings():
            estimator = cls._build(arguments.changed_arguments(settings, cls.parameters))
            # scikit-learn's classes state their constraints but check them only in `fit`. Should
            # this private method go, a bad value fails there instead.
            if hasattr(estimator, "_parameter_constraints"):
                getattr(estimator, "_validate_params", lambda: None)()

    @classmethod
    def _build(cls, changed: Mapping[str, Any]) -> Any:
        if hasattr(cls.wrapped, "set_params"):
            estimator = cls.wrapped()
            estimator.set_params(**changed)
            return estimator
        return cls.wrapped(**changed)

    def _new_estimator(self) -> Any:
        changed = arguments.changed_arguments(self.settings, self.parameters)
        given = {"random_state": self.context.seed % 2**32, "n_jobs": self.context.threads}
        # Also those of the estimators inside it, such as a pipeline's steps.
        leaves = {name: name.rpartition("__")[2] for name in _defaults(self._build(changed))}
        return self._build(
            changed | {name: given[leaf] for name, leaf in leaves.items() if leaf in given}
        )


class Refitted(_Adapter, SeenClassesLearner):
    def _fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        with quietly():
            self.estimator = self._new_estimator()
            # A copy, since the next model gets the same rows and this one may scale in place.
            self.estimator.fit(train.x.copy(), train.y.copy())

    def _predict(self, x: Features) -> NDArray[np.floating]:
        return _probabilities(self.estimator, x, len(self.seen))

    def state(self) -> State | None:
        return None


class PartiallyFitted(_Adapter):
    """One call of `partial_fit` a segment, with all of its rows in their order."""

    incremental = True
    uses_validation = False

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        with quietly():
            self.estimator = self._new_estimator()
        accepted = inspect.signature(self.estimator.partial_fit).parameters.values()
        takes_classes = any(
            each.name == "classes" or each.kind is each.VAR_KEYWORD for each in accepted
        )
        self._options = {"classes": np.arange(context.classes)} if takes_classes else {}
        self._counts = np.zeros(context.classes)

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        monitor.check()
        with quietly():
            self.estimator.partial_fit(train.x.copy(), train.y.copy(), **self._options)
        self._counts += np.bincount(train.y, minlength=self.context.classes)

    def predict_proba(self, x: Features) -> Probabilities:
        classes, shares = self.context.classes, self._counts / self._counts.sum()
        # With a single class some estimators divide by zero, and there is nothing to tell apart.
        if np.count_nonzero(shares) < 2 or not len(x):
            return np.tile(shares, (len(x), 1))
        answer = np.asarray(_probabilities(self.estimator, x, classes), dtype=np.float64)
        known = getattr(self.estimator, "classes_", None)
        if answer.ndim != 2 or answer.shape[1] == classes or known is None:
            return answer
        widened = np.zeros((len(x), classes))  # it knows only the classes that it has met
        widened[:, np.asarray(known, dtype=np.intp)] = answer
        return widened


def adapt(outside: type, target: str, *, partial_fit: bool) -> type[Learner]:
    """A learner whose settings are the estimator's parameters."""
    whole = all(hasattr(outside, name) for name in ("fit", "get_params", "set_params"))
    if not whole and not partial_fit and not hasattr(outside, "partial_fit"):
        raise LabError(
            f"{target} is neither a scikit-learn classifier nor a Learner, and has no partial_fit. "
            "Derive it from ClassifierMixin and BaseEstimator, or from Learner."
        )
    estimator = arguments.built_plainly(outside, target)
    if partial_fit and not hasattr(estimator, "partial_fit"):
        raise LabError(f"{outside.__name__} has no partial_fit. Name it without :partial_fit.")
    if not _classifies(estimator):
        raise LabError(f"{target} is not a classifier. Name a class that predicts labels.")
    defaults = {
        name: value
        for name, value in _defaults(estimator).items()
        if name.rpartition("__")[2] not in _FROM_THE_RUN
    }
    base: Any = Refitted if whole and not partial_fit else PartiallyFitted
    learner = arguments.wrapper_of(outside, base, defaults)
    learner.could_be_incremental = base is Refitted and hasattr(estimator, "partial_fit")
    return learner


def _defaults(estimator: Any) -> dict[str, Any]:
    if hasattr(estimator, "get_params") and hasattr(estimator, "set_params"):
        return estimator.get_params()
    return arguments.signature_defaults(type(estimator))


def _probabilities(estimator: Any, x: Features, classes: int) -> NDArray[np.floating]:
    with quietly():
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(x.copy())
        if hasattr(estimator, "decision_function"):
            scores = np.asarray(estimator.decision_function(x.copy()), dtype=np.float64)
            if scores.ndim == 1:
                return np.column_stack([1 - expit(scores), expit(scores)])
            if scores.shape[1] == classes:
                return softmax(scores, axis=1)
        return np.eye(classes)[np.asarray(estimator.predict(x.copy()), dtype=np.intp).ravel()]


def _classifies(estimator: Any) -> bool:
    with suppress(AttributeError):  # a class that only follows the conventions has no tags
        if is_classifier(estimator):
            return True
        if estimator.__sklearn_tags__().estimator_type is not None:
            return False
    return hasattr(estimator, "predict") or hasattr(estimator, "predict_proba")
