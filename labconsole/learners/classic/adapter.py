"""Runs any scikit-learn classifier as a cumulative learner."""

import ast
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax
from sklearn.base import is_classifier

from labconsole.errors import LabError
from labconsole.learners.base import Features, Monitor, Rows, State
from labconsole.learners.classic.quiet import quietly
from labconsole.learners.info import Parameter, Setting
from labconsole.learners.seen_classes import SeenClassesLearner
from labconsole.text import printable

_BOUND = ("random_state", "n_jobs")  # by the run's seed and threads


class Adapted(SeenClassesLearner):
    estimator_class: ClassVar[type]
    parameters: ClassVar[Mapping[str, Parameter]]

    @classmethod
    def check_settings(cls, settings: Mapping[str, Setting]) -> None:
        try:
            estimator = cls._build(settings)
            # scikit-learn's own classes state their constraints, but check them only in `fit`.
            if hasattr(estimator, "_parameter_constraints"):
                estimator._validate_params()
        except (TypeError, ValueError) as error:
            raise LabError(f"{printable(str(error)).rstrip('.')}. Change that --set.") from error

    def _fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        bound = {"random_state": self.context.seed % 2**32, "n_jobs": self.context.threads}
        with quietly():
            self.estimator = self._build(self.settings)
            # Also those of the estimators inside it, such as a pipeline's steps.
            leaves = {name: name.rpartition("__")[2] for name in self.estimator.get_params()}
            self.estimator.set_params(
                **{name: bound[leaf] for name, leaf in leaves.items() if leaf in bound}
            )
            # A copy, since the next model gets the same rows and this one may scale in place.
            self.estimator.fit(train.x.copy(), train.y.copy())

    def _predict(self, x: Features) -> NDArray[np.floating]:
        with quietly():
            if hasattr(self.estimator, "predict_proba"):
                return self.estimator.predict_proba(x.copy())
            if hasattr(self.estimator, "decision_function"):
                scores = np.asarray(self.estimator.decision_function(x.copy()), dtype=np.float64)
                if scores.ndim == 1:
                    return expit(scores)
                if scores.shape[1] == len(self.seen):
                    return softmax(scores, axis=1)
            labels = np.asarray(self.estimator.predict(x.copy()), dtype=np.intp).ravel()
            return np.eye(len(self.seen))[labels]

    def state(self) -> State | None:
        return None

    @classmethod
    def _build(cls, settings: Mapping[str, Setting]) -> Any:
        changed = {
            name: _argument(value)
            for name, value in settings.items()
            if repr(value) != repr(cls.parameters[name].default)  # 1 and 1.0 differ here
        }
        return cls.estimator_class().set_params(**changed)


def adapt(estimator_class: type, target: str) -> type[Adapted]:
    """A learner whose settings are the estimator's parameters."""
    if not all(hasattr(estimator_class, name) for name in ("fit", "get_params", "set_params")):
        raise LabError(
            f"{target} is neither a scikit-learn classifier nor a Learner. "
            "Derive it from ClassifierMixin and BaseEstimator, or from Learner."
        )
    try:
        with quietly():
            estimator = estimator_class()
            defaults = estimator.get_params()
    except Exception as error:
        raise LabError(
            f"{target} cannot be built without arguments ({printable(str(error))}). "
            "Name a subclass that supplies them."
        ) from error
    if not _classifies(estimator):
        raise LabError(f"{target} is not a classifier. Name a class that predicts labels.")
    parameters = {
        name: Parameter(_setting(value), f"see {estimator_class.__name__}", any_type=True)
        for name, value in defaults.items()
        if name.rpartition("__")[2] not in _BOUND
    }
    members = {
        "estimator_class": estimator_class,
        "parameters": parameters,
        "__doc__": estimator_class.__doc__,
    }
    return type(estimator_class.__name__, (Adapted,), members)


def _classifies(estimator: Any) -> bool:
    with suppress(AttributeError):  # a class that only follows the conventions has no tags
        if is_classifier(estimator):
            return True
        if estimator.__sklearn_tags__().estimator_type is not None:
            return False
    return hasattr(estimator, "predict") or hasattr(estimator, "predict_proba")


def _setting(default: Any) -> Setting:
    """A default that can be stored, and is the same in every process."""
    if isinstance(default, np.generic):
        default = default.item()
    if isinstance(default, float) and not math.isfinite(default):
        return repr(default)
    if isinstance(default, Setting):
        return default
    with suppress(ValueError, SyntaxError):
        return repr(ast.literal_eval(repr(default)))
    return f"<{getattr(default, '__name__', type(default).__name__)}>"


def _argument(value: Setting) -> Any:
    """Text such as "(64, 32)" stands for the tuple, list or dict that it spells."""
    if isinstance(value, str) and value.startswith(("(", "[", "{")):
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(value)
    return math.inf if value == "inf" else value
