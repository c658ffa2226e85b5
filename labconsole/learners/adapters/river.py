"""Runs River's models, which learn and predict one row at a time."""

import random
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from labconsole.errors import LabError
from labconsole.learners.adapters import arguments
from labconsole.learners.adapters.units import FixedUnits
from labconsole.learners.base import Context, Features, Learner, Monitor, Probabilities, Rows
from labconsole.learners.info import BOTH_TASKS, Limits, Parameter, Setting
from labconsole.tasks import Answer, ColumnKind

Work = Callable[[], Any]

_NOMINAL = "nominal_attributes"
_ROWS_BETWEEN_CHECKS = 32
_REGRESSION_LEAVES = {"mc": "mean", "nb": "model", "nba": "adaptive"}


class RowByRow(Learner):
    """A row is a dict by column name, or by number in a matrix. A label is its class's number."""

    incremental = True
    uses_validation = False
    tasks: ClassVar[tuple[str, ...]] = BOTH_TASKS
    takes = "dicts"
    savable = False  # only pickle could hold it

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self.model = self._build()
        self._units = FixedUnits(standardise=context.regression and self._standardises())
        label = int if _is_multiclass(self.model) else bool
        self._target_type = float if context.regression else label
        self._answer_one = self.model.predict_one if context.regression else self._votes

    @abstractmethod
    def _build(self) -> Any: ...

    def _standardises(self) -> bool:
        return True

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        self.fit_work(train, monitor)()

    def predict(self, x: Features) -> Answer:
        work, read = self.answer_work(x)
        return read(work())

    def predict_proba(self, x: Features) -> Probabilities:
        return self.predict(x)

    def fit_work(self, train: Rows, monitor: Monitor) -> Work:
        """Return the work that is billed. It holds only River's calls, which are very short."""
        y = self._units.encoded(train.y) if self.context.regression else train.y
        if not self._units.known:
            return lambda: None
        calls = zip(_dicts(train.x), map(self._target_type, y.tolist()), strict=True)
        learn_one = self.model.learn_one
        if len(y) == 1:
            return partial(learn_one, *next(calls))

        def learn() -> None:
            for _ in range(0, len(y), _ROWS_BETWEEN_CHECKS):
                monitor.check()
                for row, target in islice(calls, _ROWS_BETWEEN_CHECKS):
                    learn_one(row, target)

        return learn

    def answer_work(self, x: Features) -> tuple[Work, Callable[[Any], Answer]]:
        """Return the work that is billed, and the function that makes an answer of its result."""
        if not self._units.known:
            return partial(np.zeros, len(x)), self._units.decoded
        if len(x) == 1:
            return partial(self._answer_one, *_dicts(x)), lambda given: self._read([given])
        answers = map(self._answer_one, _dicts(x))
        # Each dict is copied, since a model may reuse one for all its rows.
        return partial(list, answers if self.context.regression else map(dict, answers)), self._read

    def _read(self, given: list[Any]) -> Answer:
        if self.context.regression:
            return self._units.decoded([value or 0.0 for value in given])
        # These are lists, since for one row each call of NumPy's costs as much as the model.
        classes, answer = self.context.classes, []
        for votes in given:
            weights = [0.0] * classes
            for label, weight in votes.items():
                weights[int(label)] = weight
            total = sum(weights)  # It is 0 while the model has no opinion.
            answer += [weight / total for weight in weights] if total else [1 / classes] * classes
        return np.array(answer).reshape(-1, classes)

    def _votes(self, row: dict[int, float]) -> Mapping[Any, float]:
        """Return each class's weight. After its first probabilities, a model is called directly."""
        try:
            if votes := self.model.predict_proba_one(row):
                self._answer_one = self.model.predict_proba_one
            return votes
        except (NotImplementedError, AttributeError):
            label = self.model.predict_one(row)
            return {} if label is None else {label: 1.0}


class HoeffdingTree(RowByRow):
    def _build(self) -> Any:
        from river.tree import HoeffdingTreeClassifier, HoeffdingTreeRegressor

        tree = HoeffdingTreeRegressor if self.context.regression else HoeffdingTreeClassifier
        return tree(**_tree_arguments(self))


class AdaptiveForest(RowByRow):
    def _build(self) -> Any:
        from river.forest import ARFClassifier, ARFRegressor

        forest = ARFRegressor if self.context.regression else ARFClassifier
        return forest(**_tree_arguments(self), seed=self.context.seed)


class _Outside(RowByRow):
    wrapped: ClassVar[Any]
    own_parameters: ClassVar[Mapping[str, Parameter]]

    @classmethod
    def check_settings(cls, settings: Mapping[str, Setting]) -> None:
        with arguments.blaming_settings():
            cls.wrapped(**arguments.changed_arguments(settings, cls.own_parameters))

    def _build(self) -> Any:
        changed = arguments.changed_arguments(self.settings, self.own_parameters)
        if "seed" in arguments.signature_defaults(self.wrapped):
            changed["seed"] = self.context.seed
        if self.takes == "dicts":
            changed.setdefault(_NOMINAL, _text_columns(self.context))
        model = self.wrapped(**changed)
        _seed_parts(model, self.context.seed)
        return model

    def _standardises(self) -> bool:
        return arguments.standardises(self.settings, self.own_parameters)


def adapt(outside: Any, target: str, *, frame: bool) -> type[Learner]:
    """Return a learner whose settings are the class's arguments."""
    model = arguments.built_plainly(outside, target)
    if not (tasks := _tasks_of(model)):
        raise LabError(
            f"{target} is not a classifier or a regressor. "
            "Name a class that learns a target, and has predict_proba_one or predict_one."
        )
    defaults = arguments.signature_defaults(outside)
    defaults.pop("seed", None)
    # River's steps and drift detectors are made for targets of about unit size.
    standardise = not frame and _is_rivers(outside)
    # River's linear models, and the leaves of its regression trees, need scaled numbers.
    takes_text = _NOMINAL in defaults and tasks == ("classification",)
    takes = "frame" if frame else "dicts" if takes_text else "matrix"
    learner: Any = arguments.wrapper_of(
        outside, _Outside, defaults, tasks, standardise=standardise, takes=takes
    )
    if not _is_multiclass(model):
        learner.limits = Limits(classes=2)
    return learner


def _tasks_of(model: Any) -> tuple[str, ...]:
    if not _is_rivers(type(model)):
        if hasattr(model, "predict_proba_one"):
            return ("classification",)
        # A bare `predict_one` may give labels or numbers, and only its user knows which.
        return BOTH_TASKS if hasattr(model, "predict_one") else ()
    from river.base import Regressor
    from river.compose import Pipeline

    # A pipeline has every method, whatever its last step is.
    last = list(model.steps.values())[-1] if isinstance(model, Pipeline) and model.steps else model
    if isinstance(last, Regressor):
        return ("regression",)
    return ("classification",) if hasattr(last, "predict_proba_one") else ()


def _is_rivers(outside: type) -> bool:
    return any(base.__module__.partition(".")[0] == "river" for base in outside.__mro__)


def _is_multiclass(model: Any) -> bool:
    """River marks this privately, and False by default, so only its own learning is believed."""
    if not _is_rivers(type(model)) or getattr(model, "_multiclass", True):
        return True
    from river.base import Classifier, Ensemble, Wrapper
    from river.compose import Pipeline

    return not any(
        isinstance(part, Classifier)
        and not isinstance(part, Ensemble | Pipeline | Wrapper)
        and part.learn_one.__module__.partition(".")[0] == "river"
        and not part._multiclass
        for part in _parts(model)
    )


def _seed_parts(model: Any, seed: int) -> None:
    """Seed every part. An unseeded one draws from the system and not from a global generator."""
    seeds = random.Random(seed)  # one for each, or an ensemble's members would be alike
    for part in _parts(model):
        if vars(part).get("seed", seed) is None:
            part.seed = seeds.getrandbits(32)
            for value in vars(part).values():
                if isinstance(value, random.Random | np.random.RandomState):
                    value.seed(part.seed)


def _parts(model: Any) -> list[Any]:
    """Find River's objects in it, such as a pipeline's steps or an ensemble's members."""
    parts: dict[int, Any] = {}
    waiting = [model]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list | tuple):
            waiting += value.values() if isinstance(value, dict) else value
        elif id(value) not in parts and _is_rivers(type(value)) and hasattr(value, "__dict__"):
            parts[id(value)] = value
            waiting.append(vars(value))
    return list(parts.values())


def _tree_arguments(learner: Learner) -> dict[str, Any]:
    chosen = {**learner.settings, "max_depth": learner.settings["max_depth"] or None}
    chosen[_NOMINAL] = _text_columns(learner.context)
    if learner.context.regression:
        chosen["leaf_prediction"] = _REGRESSION_LEAVES[chosen["leaf_prediction"]]
    if learner.context.regression and learner.context.unscaled:
        from river import compose, linear_model, preprocessing

        numbers = compose.SelectType(float) | preprocessing.StandardScaler()
        chosen["leaf_model"] = numbers | linear_model.LinearRegression()
    return chosen


def _text_columns(context: Context) -> list[str] | None:
    return [c.name for c in context.column_types if c.kind is ColumnKind.CODE] or None


def _dicts(x: Any) -> Iterable[dict[Any, Any]]:
    if not isinstance(x, np.ndarray):  # A DataFrame's gaps become None, as River's imputers expect.
        return x.astype(object).where(x.notna(), None).to_dict("records")
    return x.tolist() if x.ndim == 1 else (dict(enumerate(row.tolist())) for row in x)
