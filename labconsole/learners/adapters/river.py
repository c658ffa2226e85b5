"""Runs River's classifiers, which learn and predict one row at a time."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from labconsole.errors import LabError
from labconsole.learners.adapters import arguments
from labconsole.learners.base import Context, Features, Learner, Monitor, Probabilities, Rows
from labconsole.learners.info import Parameter, Setting

_ROWS_BETWEEN_CHECKS = 32


class _RowByRow(Learner):
    """A row is a dict from each column's number to its value, and a label is its class's number."""

    incremental = True
    uses_validation = False
    savable = False  # only pickle could hold it

    def __init__(self, context: Context, settings: Mapping[str, Setting]) -> None:
        super().__init__(context, settings)
        self.model = self._build()
        self._label = int if _is_multiclass(self.model) else bool

    @abstractmethod
    def _build(self) -> Any: ...

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        for index, (row, label) in enumerate(zip(_dicts(train.x), train.y.tolist(), strict=True)):
            if index % _ROWS_BETWEEN_CHECKS == 0:
                monitor.check()
            self.model.learn_one(row, self._label(label))

    def predict_proba(self, x: Features) -> Probabilities:
        answer = np.zeros((len(x), self.context.classes))
        for weights, row in zip(answer, _dicts(x), strict=True):
            for label, weight in self._votes(row).items():
                weights[int(label)] = weight
        answer[~answer.any(axis=1)] = 1  # it has no opinion yet
        return answer / answer.sum(axis=1, keepdims=True)

    def _votes(self, row: dict[int, float]) -> Mapping[Any, float]:
        try:
            return self.model.predict_proba_one(row)
        except (NotImplementedError, AttributeError):
            label = self.model.predict_one(row)
            return {} if label is None else {label: 1.0}


class HoeffdingTree(_RowByRow):
    def _build(self) -> Any:
        from river.tree import HoeffdingTreeClassifier

        return HoeffdingTreeClassifier(**_tree_arguments(self.settings))


class AdaptiveForest(_RowByRow):
    def _build(self) -> Any:
        from river.forest import ARFClassifier

        return ARFClassifier(**_tree_arguments(self.settings), seed=self.context.seed)


class _Outside(_RowByRow):
    wrapped: ClassVar[type]
    parameters: ClassVar[Mapping[str, Parameter]]

    @classmethod
    def check_settings(cls, settings: Mapping[str, Setting]) -> None:
        with arguments.blaming_settings():
            cls.wrapped(**arguments.changed_arguments(settings, cls.parameters))

    def _build(self) -> Any:
        changed = arguments.changed_arguments(self.settings, self.parameters)
        if "seed" in arguments.signature_defaults(self.wrapped):
            changed["seed"] = self.context.seed
        return self.wrapped(**changed)


def adapt(outside: type, target: str) -> type[Learner]:
    """A learner whose settings are the class's arguments."""
    model = arguments.built_plainly(outside, target)
    if not hasattr(model, "predict_proba_one") and _is_rivers(outside):
        raise LabError(f"{target} is not a classifier. Name a class that predicts labels.")
    if not hasattr(model, "predict_proba_one") and not hasattr(model, "predict_one"):
        raise LabError(f"{target} cannot predict. Give it predict_proba_one or predict_one.")
    defaults = arguments.signature_defaults(outside)
    defaults.pop("seed", None)
    learner: Any = arguments.wrapper_of(outside, _Outside, defaults)
    learner.max_classes = None if _is_multiclass(model) else 2
    return learner


def _is_rivers(outside: type) -> bool:
    return any(base.__module__.partition(".")[0] == "river" for base in outside.__mro__)


def _is_multiclass(model: Any) -> bool:
    """River marks this privately, and False by default, so only its own classes are believed."""
    own = type(model).__module__.partition(".")[0] == "river"
    return not own or bool(getattr(model, "_multiclass", True))


def _tree_arguments(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {**settings, "max_depth": settings["max_depth"] or None}


def _dicts(x: Features) -> Iterator[dict[int, float]]:
    return (dict(enumerate(row.tolist())) for row in x)
