"""Runs a model with scikit-learn's interface: by `fit`, or by `partial_fit`."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax
from sklearn.pipeline import Pipeline

from labconsole.errors import LabError
from labconsole.learners.adapters import arguments, estimator_bytes
from labconsole.learners.adapters.units import FixedUnits
from labconsole.learners.base import Context, Features, Learner, Monitor, Probabilities, Rows, State
from labconsole.learners.classic.quiet import quietly
from labconsole.learners.info import BOTH_TASKS, Parameter, Setting
from labconsole.learners.library import LibraryLearner
from labconsole.tasks import Answer

_FROM_THE_RUN = ("random_state", "n_jobs")
# Their steps, margins or priors are made for targets of about unit size. The others either do not
# mind the units, or have penalties and losses that are meant in the target's own.
_FOR_STANDARD_TARGETS = (
    "sklearn.svm",
    "sklearn.neural_network",
    "sklearn.gaussian_process",
    "sklearn.kernel_ridge",
    "sklearn.linear_model._stochastic_gradient",
)


class _Adapter(Learner):
    wrapped: ClassVar[Any]  # This is a class or a function, and gives an estimator when called.
    own_parameters: ClassVar[Mapping[str, Parameter]]
    savable = estimator_bytes.is_available()

    def state_bytes(self) -> int | None:
        return None  # Writing it out after every fit would take longer than many a fit.

    @classmethod
    def check_settings(cls, settings: Mapping[str, Setting]) -> None:
        with arguments.blaming_settings():
            estimator = cls._build(arguments.changed_arguments(settings, cls.own_parameters))
            # scikit-learn's classes state their constraints but check them only in `fit`. Should
            # this private method go, a bad value fails there instead.
            if hasattr(estimator, "_parameter_constraints"):
                getattr(estimator, "_validate_params", lambda: None)()

    @classmethod
    def _build(cls, changed: Mapping[str, Any]) -> Any:
        if isinstance(cls.wrapped, type) and not hasattr(cls.wrapped, "set_params"):
            return cls.wrapped(**changed)
        estimator = cls.wrapped()
        if hasattr(estimator, "set_params"):
            estimator.set_params(**changed)
        else:
            vars(estimator).update(changed)
        return estimator

    def _new_estimator(self) -> Any:
        changed = arguments.changed_arguments(self.settings, self.own_parameters)
        given = {"random_state": self.context.seed % 2**32, "n_jobs": self.context.threads}
        # Also those of the estimators inside it, such as a pipeline's steps.
        leaves = {
            name: name.rpartition("__")[2]
            for name, value in _defaults(self._build(changed)).items()
            # A team's pipeline keeps the seeds that it was given.
            if self.takes != "frame" or value is None or not name.endswith("random_state")
        }
        from_the_run = {name: given[leaf] for name, leaf in leaves.items() if leaf in given}
        estimator = self._build(changed | from_the_run)
        parts = [estimator, *_defaults(estimator).values()]
        for part in (part for part in parts if _is_catboost(part)):
            # It lists only the parameters that were given, and has its own names for them.
            chosen = part.get_params()
            part.set_params(thread_count=self.context.threads)
            if not {"random_seed", "random_state"} & chosen.keys():
                part.set_params(random_seed=given["random_state"])
            if not {"allow_writing_files", "train_dir"} & chosen.keys():
                part.set_params(allow_writing_files=False)
        return estimator


class Refitted(_Adapter, LibraryLearner):
    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        standardise = arguments.standardises(settings, self.own_parameters)
        super().__init__(context, settings, standardise=standardise)

    def _fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        with quietly():
            self.estimator = self._new_estimator()
            # A copy, since the next model gets the same rows and this one may scale in place.
            self.estimator.fit(train.x.copy(), train.y.copy())

    def _predict(self, x: Features) -> NDArray[np.floating]:
        if self.context.regression:
            return _numbers(self.estimator, x)
        return _probabilities(self.estimator, x, len(self.seen))

    def _export(self) -> State | None:
        return estimator_bytes.dump(self.estimator, self._new_estimator())

    def _restore(self, state: State) -> None:
        self.estimator = estimator_bytes.load(state, self._new_estimator())


class PartiallyFitted(_Adapter):
    """Each segment makes one call of `partial_fit`, with all of its rows in their order."""

    incremental = True
    uses_validation = False

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        with quietly():
            self.estimator = self._new_estimator()
        accepted = inspect.signature(self.estimator.partial_fit).parameters.values()
        takes_classes = any(
            argument.name == "classes" or argument.kind is argument.VAR_KEYWORD
            for argument in accepted
        )
        classes = np.arange(context.classes)
        self._options = {"classes": classes} if takes_classes and len(classes) else {}
        self._counts = np.zeros(context.classes)
        self._units = FixedUnits(standardise=arguments.standardises(settings, self.own_parameters))

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        monitor.check()
        if self.context.regression:
            y = self._units.encoded(train.y)
            if not self._units.known:
                return
        else:
            y = train.y.copy()
            self._counts += np.bincount(y, minlength=self.context.classes)
        with quietly():
            self.estimator.partial_fit(train.x.copy(), y, **self._options)

    def state(self) -> State | None:
        state = estimator_bytes.dump(self.estimator, self._new_estimator())
        return state and state | self._units.state() | {"counts": self._counts.copy()}

    def load_state(self, state: State) -> None:
        self.estimator = estimator_bytes.load(state, self._new_estimator())
        self._counts[:] = state["counts"]
        self._units.load_state(state)

    def predict(self, x: Features) -> Answer:
        asks = self._units.known and len(x)
        return self._units.decoded(_numbers(self.estimator, x) if asks else np.zeros(len(x)))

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


def adapt(outside: Any, target: str, *, partial_fit: bool, frame: bool) -> type[Learner]:
    """Return a learner whose settings are the estimator's parameters."""
    is_class = isinstance(outside, type)
    model = outside if is_class else arguments.built_plainly(outside, target)
    needed = ("fit", "get_params", "set_params") if is_class else ("fit",)
    whole = all(hasattr(model, name) for name in needed)
    if not whole and not partial_fit and not hasattr(model, "partial_fit"):
        raise LabError(
            f"{target} is neither a scikit-learn estimator nor a Learner, and has no partial_fit. "
            "Derive it from BaseEstimator, or from Learner."
        )
    estimator = arguments.built_plainly(outside, target) if is_class else model
    if partial_fit and not hasattr(estimator, "partial_fit"):
        raise LabError(f"{outside.__name__} has no partial_fit. Name it without :partial_fit.")
    if not (tasks := _tasks_of(estimator)):
        raise LabError(
            f"{target} is not a classifier or a regressor. Name a class that predicts a target."
        )
    defaults = {
        name: value
        for name, value in _defaults(estimator).items()
        if name.rpartition("__")[2] not in _FROM_THE_RUN
    }
    base: Any = Refitted if whole and not partial_fit else PartiallyFitted
    learner = arguments.wrapper_of(
        outside,
        base,
        defaults,
        tasks,
        standardise=not frame and _wants_standard_targets(estimator),
        takes="frame" if frame else "matrix",
    )
    if frame:  # It gets every row in order, as in the team's own job.
        learner.uses_validation = False
    learner.could_be_incremental = base is Refitted and hasattr(estimator, "partial_fit")
    return learner


def _defaults(estimator: Any) -> dict[str, Any]:
    if hasattr(estimator, "get_params") and hasattr(estimator, "set_params"):
        return estimator.get_params()
    return arguments.signature_defaults(type(estimator))


def _is_catboost(part: Any) -> bool:
    return any(base.__name__ == "CatBoost" for base in type(part).__mro__)


def _threads(estimator: Any) -> dict[str, int]:
    """CatBoost predicts on every core unless each call says otherwise."""
    last = estimator.steps[-1][1] if isinstance(estimator, Pipeline) else estimator
    return {"thread_count": last.get_params()["thread_count"]} if _is_catboost(last) else {}


def _probabilities(estimator: Any, x: Features, classes: int) -> NDArray[np.floating]:
    with quietly():
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(x.copy(), **_threads(estimator))
        if hasattr(estimator, "decision_function"):
            scores = np.asarray(estimator.decision_function(x.copy()), dtype=np.float64)
            if scores.ndim == 1:
                return np.column_stack([1 - expit(scores), expit(scores)])
            if scores.shape[1] == classes:
                return softmax(scores, axis=1)
        return np.eye(classes)[np.asarray(estimator.predict(x.copy()), dtype=np.intp).ravel()]


def _numbers(estimator: Any, x: Features) -> NDArray[np.floating]:
    with quietly():
        return estimator.predict(x.copy(), **_threads(estimator))


def _tasks_of(estimator: Any) -> tuple[str, ...]:
    kind = None
    with suppress(AttributeError):  # a class that only follows the conventions has no tags
        kind = estimator.__sklearn_tags__().estimator_type
    if kind is not None:
        return {"classifier": ("classification",), "regressor": ("regression",)}.get(kind, ())
    if hasattr(estimator, "predict_proba"):
        return ("classification",)
    if not hasattr(estimator, "predict"):
        return ()
    # A bare `predict` may give labels or numbers, and only its user knows which.
    return ("classification",) if hasattr(estimator, "decision_function") else BOTH_TASKS


def _wants_standard_targets(estimator: Any) -> bool:
    last = estimator.steps[-1][1] if isinstance(estimator, Pipeline) else estimator
    return any(base.__module__.startswith(_FOR_STANDARD_TARGETS) for base in type(last).__mro__)
