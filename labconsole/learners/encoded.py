"""An `EncodedLearner` gives a model raw rows in the form that it takes, as part of its own work."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeGuard

import numpy as np

from labconsole.data.encoding.encoder import Encoder
from labconsole.data.encoding.hashed import HashedEncoder
from labconsole.data.encoding.raw_rows import RawRows, Schema, stacked
from labconsole.learners.adapters.river import RowByRow, Work
from labconsole.learners.base import Context, Labels, Learner, Monitor, Rows, State, answer_of
from labconsole.learners.info import Setting
from labconsole.tasks import Answer

_PREFIX = "encoder/"
_FIRST_CLASSES = f"{_PREFIX}first_classes"
# Outside labconsole, a model of these forms is handed its rows as they were read.
_CONVERTED = ("dicts", "frame", "nothing")


def new_learner(kind: type[Learner], context: Context, settings: Mapping[str, Setting]) -> Learner:
    """Build the model. Where the context has a schema, it then takes `RawRows`."""
    if context.schema and kind.takes == "hashed":  # The context is saved, so it must be public.
        encoder = HashedEncoder(context.schema)
        context = replace(context, schema=encoder.schema, features=encoder.features)
    return EncodedLearner(kind, context, settings) if context.schema else kind(context, settings)


def new_encoder(schema: Schema, form: str, classes: int) -> Any:
    return HashedEncoder(schema) if form == "hashed" else Encoder(schema, form, classes)


def is_converted(learner: Learner | None) -> TypeGuard["EncodedLearner"]:
    return isinstance(learner, EncodedLearner) and learner.form in _CONVERTED


def ready_to_fit(learner: Learner, train: Rows, validation: Rows) -> tuple[Learner, Rows, Rows]:
    """Convert the rows now if that is no work of the model's. Return what is left to call."""
    if not is_converted(learner):
        return learner, train, validation
    x, validation_x = learner.learn_encoding(train, validation)
    return learner.model, Rows(x, train.y), Rows(validation_x, validation.y)


def ready_to_answer(learner: Learner, x: Any) -> tuple[Learner, Any]:
    """Do as `ready_to_fit` does, for a prediction."""
    if not is_converted(learner):
        return learner, x
    return learner.model, learner.encoder.transform(x) if learner.encoder else learner.unlearnt(x)


def fit_work(learner: Learner, train: Rows, validation: Rows, monitor: Monitor) -> Work:
    """Return the call that is billed. For River, labconsole's part of the fit is done by then."""
    if isinstance(learner, RowByRow):
        return learner.fit_work(train, monitor)
    return partial(learner.fit, train, validation, monitor)


def answer_work(learner: Learner, x: Any) -> tuple[Work, Callable[[Any], Answer]]:
    """Return the call that is billed, and what makes an answer of its result."""
    if isinstance(learner, RowByRow):
        return learner.answer_work(x)
    return partial(answer_of, learner, x), lambda answer: answer


class EncodedLearner(Learner):
    """The `encoder` lives as long as the `model`, so a retrained model refits both."""

    learns_validation = True  # A search scores the validation rows, so it turns this off.

    def __init__(
        self, kind: type[Learner], context: Context, settings: Mapping[str, Setting]
    ) -> None:
        super().__init__(context, settings)
        vars(self).update(incremental=kind.incremental, uses_validation=kind.uses_validation)
        self.form, self.encoder = kind.takes, None
        self._build(kind, context.classes)

    def _build(self, kind: type[Learner], first_classes: int) -> None:
        """The encoder's width stays as the `first_classes` made it, when the model gains more."""
        self._first_classes = first_classes
        temporal = self.context.temporal or any(column.is_time for column in self.context.schema)
        context = replace(
            self.context, schema=(), unscaled=self.form != "matrix", temporal=temporal
        )
        if self.form not in ("frame", "nothing"):
            self.encoder = encoder = new_encoder(self.context.schema, self.form, first_classes)
            context = replace(context, features=encoder.features, column_types=encoder.column_types)
        self.model = kind(context, self.settings)

    @property
    def implementation(self) -> Any:
        return getattr(self.model, "implementation", None)

    def fit(self, train: Rows, validation: Rows, monitor: Monitor) -> None:
        x, validation_x = self.learn_encoding(train, validation)
        self.model.fit(Rows(x, train.y), Rows(validation_x, validation.y), monitor)

    def learn_encoding(self, train: Rows, validation: Rows) -> tuple[Any, Any]:
        """Teach the encoder both sets of rows in the stream's order, and return them encoded."""
        if self.encoder is None:
            return self.unlearnt(train.x), self.unlearnt(validation.x)
        if not len(validation.y) and (np.diff(train.x.places) > 0).all():
            x = self.encoder.learn(train.x, train.y)
            return x, x[:0]
        rows, y = stacked([train.x, validation.x]), np.concatenate([train.y, validation.y])
        order = np.argsort(rows.places, kind="stable")
        rows = rows[order]
        x = self.encoder.learn(
            rows, y[order], None if self.learns_validation else order < len(train.y)
        )
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        return x[back[: len(train.y)]], x[back[len(train.y) :]]

    def predict(self, x: Any) -> Answer:
        if self.encoder is None:
            return answer_of(self.model, self.unlearnt(x))
        encoded, owners = self.encoder.with_stand_ins(x)
        answer = answer_of(self.model, encoded)
        if owners is None:
            return answer
        answer = self.context.task.checked(answer, len(owners))
        sums = np.add.reduceat(answer, np.searchsorted(owners, np.arange(len(x))))
        return (sums.T / np.bincount(owners)).T

    def predict_proba(self, x: Any) -> Answer:
        return self.predict(x)

    def state(self) -> State | None:
        if (state := self.model.state()) is None or self.encoder is None:
            return state
        if self._first_classes != self.context.classes:
            state = state | {_FIRST_CLASSES: np.array(self._first_classes)}
        return state | {_PREFIX + name: array for name, array in self.encoder.state().items()}

    def load_state(self, state: State) -> None:
        if _FIRST_CLASSES in state:
            self._build(type(self.model), int(state[_FIRST_CLASSES]))
        self.model.load_state({k: v for k, v in state.items() if not k.startswith(_PREFIX)})
        if self.encoder:
            ours = (name for name in state if name.startswith(_PREFIX))
            self.encoder.load_state({name.removeprefix(_PREFIX): state[name] for name in ours})

    def with_classes(self, classes: int, places: Labels) -> Learner | None:
        if (model := self.model.with_classes(classes, places)) is None:
            return None
        wider = copy.copy(self)
        wider.context, wider.model = replace(self.context, classes=classes), model
        wider.encoder = self.encoder and self.encoder.renumbered(places)
        return wider

    def rows_kept(self) -> int | None:
        return self.model.rows_kept()

    def state_bytes(self) -> int | None:
        size = self.model.state_bytes()
        return size if size is None or self.encoder is None else size + self.encoder.nbytes

    def converts_rows_alike(self, table: RawRows) -> bool:
        """Return whether many segments of this table give the same rows if converted together."""
        # That changes statistics that a dict leaves out. Only River's models never save those.
        return isinstance(self.model, RowByRow) and bool(
            self.encoder and self.encoder.is_settled(table)
        )

    def unlearnt(self, rows: RawRows) -> Any:
        if self.form == "frame":
            return rows.to_pandas(self.context.schema)
        return np.broadcast_to(np.float32(0), (len(rows), self.context.features))
