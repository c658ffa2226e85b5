"""A `StreamModel` fits a learner on a stream under its policy, for runs and for searches."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from labconsole.data.encoding.encoder import Encoder
from labconsole.data.streams.stream import Stream
from labconsole.experiment.plan.policies import Policy, Trigger
from labconsole.experiment.streaming.drift import detector_for
from labconsole.experiment.streaming.rows import span, training_places, training_rows
from labconsole.experiment.streaming.scoring import Prediction
from labconsole.learners.base import Context, Features, Learner, Monitor, State, answer_of
from labconsole.learners.encoded import new_learner
from labconsole.learners.info import Setting
from labconsole.learners.plugins.seeding import seed_globals
from labconsole.learners.registry import full_settings, is_built_in, learner_class
from labconsole.session.enums import PhaseName
from labconsole.tasks import Indices, Targets

# Opens the named phase around the model's own work, and around nothing else.
Phases = Callable[[PhaseName], AbstractContextManager[object]]


def unmeasured(name: PhaseName) -> AbstractContextManager[object]:
    return nullcontext()


class Fit(NamedTuple):
    train_rows: int
    validation_rows: int


class StreamModel:
    def __init__(
        self,
        name: str,
        changed: Mapping[str, Setting],
        context: Context,
        stream: Stream,
        policy: Policy,
        decision: str,
    ) -> None:
        self._class = learner_class(name)
        self.incremental = self._class.incremental
        self.learner: Learner | None = None
        self.last_fit: int | None = None  # the newest segment that it has learnt
        self._settings = full_settings(name, changed)
        self._context = replace(context, schema=stream.schema)
        self._stream, self._decision = stream, decision
        self._policy = Policy() if self.incremental else policy
        self._outside = not is_built_in(name)
        self._detector = detector_for(stream.task)
        # For the detector: what the present fit chose, by segment, until the labels arrive.
        self._chosen: dict[int, Targets] = {}

    @property
    def watches(self) -> bool:
        return self._policy.trigger is Trigger.DRIFT

    @property
    def learnt_labels(self) -> Targets:
        assert self.last_fit is not None
        first = self._policy.first_segment(self.last_fit)
        return self._stream.y[span(self._stream, first, self.last_fit)]

    def trained_places(self) -> Indices:
        """Return the rows of the stream that the present model was trained on."""
        hold_out = self._class.uses_validation
        return np.concatenate(
            [training_places(self._stream, *ends, hold_out=hold_out) for ends in self._spans()]
        )

    def matrices(self) -> tuple[Features, Features]:
        """Return the stream's rows and the test rows as numbers, as the model was given them."""
        stream = self._stream
        if not stream.schema:
            return stream.x, stream.x_test
        # A training row's features depend on when it came, so the encoder learns them all again.
        form = "codes" if self._class.takes in ("frame", "dicts", "nothing") else self._class.takes
        encoder = Encoder(stream.schema, form, self._context.classes)
        spans = [span(stream, *ends) for ends in self._spans()]
        learnt = [encoder.learn(stream.x[rows], stream.y[rows]) for rows in spans]
        x, x_test = encoder.transform(stream.x), encoder.transform(stream.x_test)
        x[spans[0].start : spans[-1].stop] = np.concatenate(learnt)
        return np.nan_to_num(x), np.nan_to_num(x_test)

    def _spans(self) -> list[tuple[int, int]]:
        """Return the first and the last segment of each fit that made the present model."""
        assert self.last_fit is not None
        if self.incremental:
            return [(segment, segment) for segment in range(self.last_fit + 1)]
        return [(self._policy.first_segment(self.last_fit), self.last_fit)]

    def predict(
        self, x: Features, segment: int, phases: Phases, phase: PhaseName = PhaseName.INFER
    ) -> Prediction:
        assert self.learner
        rows, task = x.copy(), self._stream.task
        self._seed(stage=-1 - segment)
        with phases(phase):
            given = answer_of(self.learner, rows)
        answer = task.checked(given, len(x))
        return Prediction(answer, task.decide(answer, self.learnt_labels, self._decision))

    def predict_segment(
        self, segment: int, phases: Phases, phase: PhaseName = PhaseName.INFER
    ) -> Prediction | None:
        """Predict a segment that the model has not learnt. Return None before the first fit."""
        if self.learner is None:
            return None
        prediction = self.predict(
            self._stream.x[self._stream.rows_of(segment)], segment, phases, phase
        )
        self.remember(segment, prediction)
        return prediction

    def remember(self, segment: int, prediction: Prediction) -> None:
        """Spares the detector from predicting that segment again with the same fit."""
        if self.watches:
            self._chosen[segment] = prediction.chosen

    def update(self, segment: int, monitor: Monitor, phases: Phases) -> Fit | None:
        """Takes a segment's labels, and learns if the policy says so."""
        return self.fit(segment, monitor, phases) if self._is_due(segment, phases) else None

    def fit(self, segment: int, monitor: Monitor, phases: Phases) -> Fit:
        first = segment if self.incremental else self._policy.first_segment(segment)
        train, validation = training_rows(
            self._stream, first, segment, hold_out=self._class.uses_validation
        )
        if not self.incremental:
            self.learner = None  # freeing the old model is no part of training the new one
        self._seed(stage=segment if self.incremental else 0)
        with phases(PhaseName.TRAIN):
            if self.learner is None:
                self.learner = new_learner(self._class, self._context, self._settings)
            self.learner.fit(train, validation, monitor)
        self.last_fit, self._detector, self._chosen = segment, detector_for(self._stream.task), {}
        return Fit(len(train.y), len(validation.y))

    def load(self, segment: int, state: State) -> None:
        """Restore the model as it was after learning that segment."""
        self._seed(stage=0)
        learner = new_learner(self._class, self._context, self._settings)
        learner.load_state(state)
        self.learner, self.last_fit = learner, segment

    def watch(self, segment: int, phases: Phases) -> bool:
        """Show the detector the present fit's errors on a segment. Return True if it fires."""
        if segment not in self._chosen:  # under a delay, an older fit may have predicted it
            self.predict_segment(segment, phases, PhaseName.WATCH)
        labels = self._stream.y[self._stream.rows_of(segment)]
        with phases(PhaseName.WATCH):
            errors = self._stream.task.errors(labels, self._chosen.pop(segment))
            return self._detector.update(errors)

    def _is_due(self, segment: int, phases: Phases) -> bool:
        if self.last_fit is None:
            return True
        if self.watches:
            return self.watch(segment, phases)
        now, then = (self._stream.rows_of(last).stop for last in (segment, self.last_fit))
        return self._policy.is_scheduled(segment, now, then)

    def _seed(self, stage: int) -> None:
        if self._outside:  # the built-in models keep generators of their own
            seed_globals(self._context.seed, stage)
