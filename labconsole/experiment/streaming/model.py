"""These classes fit a learner under its policy: for runs, searches and deployments."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from labconsole.data.streams.stream import Stream
from labconsole.experiment.plan.delay import NO_DELAY, Delay
from labconsole.experiment.plan.policies import Policy, Trigger
from labconsole.experiment.streaming.arrivals import Arrivals
from labconsole.experiment.streaming.drift import LossWatch
from labconsole.experiment.streaming.rows import no_rows, split_rows, training_places
from labconsole.experiment.streaming.scoring import Prediction
from labconsole.learners.base import Context, Features, Learner, Monitor, Rows, State
from labconsole.learners.encoded import (
    answer_work,
    fit_work,
    is_converted,
    new_encoder,
    new_learner,
    ready_to_answer,
    ready_to_fit,
)
from labconsole.learners.info import Setting
from labconsole.learners.plugins.seeding import seed_globals
from labconsole.learners.registry import full_settings, is_built_in, learner_class
from labconsole.learners.saving.files import save_model
from labconsole.session.enums import PhaseName
from labconsole.tasks import Answer, Classification, Indices, Targets

# Opens the named phase around the model's own work, and around nothing else.
Phases = Callable[[PhaseName], AbstractContextManager[object]]


def unmeasured(name: PhaseName) -> AbstractContextManager[object]:
    return nullcontext()


class Fit(NamedTuple):
    train_rows: int
    validation_rows: int


class PolicyModel(ABC):
    """Labels come in batches, numbered from 0. A subclass knows where their rows are."""

    def __init__(
        self,
        name: str,
        changed: Mapping[str, Setting],
        context: Context,
        policy: Policy,
        decision: str,
    ) -> None:
        self._name, self._class = name, learner_class(name)
        self.incremental = self._class.incremental
        self.learner: Learner | None = None
        self.last_fit: int | None = None  # the newest batch of labels that it has learnt
        self.loss_watch = LossWatch()
        self._settings = full_settings(name, changed)
        self._context, self._decision = context, decision
        self._policy = Policy() if self.incremental else policy
        self.watches = self._policy.trigger is Trigger.DRIFT
        self._outside = not is_built_in(name)
        self.converted: deque[Any] = deque()  # These are the next calls' rows, if made ahead.

    @abstractmethod
    def batches(self, first: int, last: int) -> Rows:
        """Return the rows of these batches, both included, in time order."""

    @abstractmethod
    def labels_of(self, first: int, last: int) -> Targets:
        """Return the labels of these batches, in any order."""

    @abstractmethod
    def rows_up_to(self, batch: int) -> int: ...

    @abstractmethod
    def _answers_to(self, batch: int, phases: Phases) -> tuple[Targets, Answer]:
        """Return a batch's labels, and the present fit's answers for them."""

    @property
    def learnt_batches(self) -> tuple[int, int]:
        assert self.last_fit is not None
        return self._policy.first_segment(self.last_fit), self.last_fit

    def class_counts(self) -> Indices:
        """Count the labels that the present fit has learnt, for the balanced decision."""
        return np.bincount(self.labels_of(*self.learnt_batches), minlength=self._context.classes)

    def predict(
        self, x: Features, segment: int, phases: Phases, phase: PhaseName = PhaseName.INFER
    ) -> Prediction:
        assert self.learner
        return self._answer(*ready_to_answer(self.learner, x.copy()), segment, phases, phase)

    def _answer(
        self, model: Learner, rows: Any, segment: int, phases: Phases, phase: PhaseName
    ) -> Prediction:
        task, count = self._context.task, len(rows)
        work, read = answer_work(model, rows)
        self._seed(stage=-1 - segment)
        with phases(phase):
            given = work()
        answer = task.checked(read(given), count)
        if self._decision == "balanced" and isinstance(task, Classification):
            return Prediction(answer, task.balanced(answer, self.class_counts()))
        return Prediction(answer, task.decide(answer))

    def learn(self, batch: int, monitor: Monitor, phases: Phases) -> Fit | None:
        """Take a batch of labels, and fit if the policy says so."""
        return self.fit(batch, monitor, phases) if self._is_due(batch, phases) else None

    def fit(self, batch: int, monitor: Monitor, phases: Phases) -> Fit:
        if not self.incremental:
            self.learner = None  # freeing the old model is no part of training the new one
        ahead = self.converted
        model, train, validation = ahead.popleft() if ahead else self._ready_to_fit(batch)
        work = None if model is None else fit_work(model, train, validation, monitor)
        self._seed(stage=batch if self.incremental else 0)
        with phases(PhaseName.TRAIN):
            if work:
                work()
            else:
                self.learner = new_learner(self._class, self._context, self._settings)
                self.learner.fit(train, validation, monitor)
        self.last_fit = batch
        return Fit(len(train.y), len(validation.y))

    def _ready_to_fit(self, batch: int) -> tuple[Learner | None, Rows, Rows]:
        first = batch if self.incremental else self._policy.first_segment(batch)
        task, hold_out = self._context.task, self._class.uses_validation
        rows = split_rows(self.batches(first, batch), batch, task, hold_out=hold_out)
        return ready_to_fit(self.learner, *rows) if self.learner else (None, *rows)

    def load(self, batch: int, state: State) -> None:
        """Restore the model as it was after learning that batch."""
        self._seed(stage=0)
        learner = new_learner(self._class, self._context, self._settings)
        learner.load_state(state)
        self.learner, self.last_fit = learner, batch

    def write(
        self,
        path: Path,
        class_names: Sequence[str],
        encoding: Sequence[Mapping[str, Any]],
        origin: Mapping[str, Any],
    ) -> bool:
        """Save the present fit for `load_model`. Return False if it has no state to save."""
        assert self.learner and self.last_fit is not None
        counts = []  # The balanced decision divides by these.
        if class_names and self._decision == "balanced":
            counts = self.class_counts().tolist()
        about: dict[str, Any] = {"origin": origin, "segments": self.last_fit + 1}
        return save_model(
            path, self._name, self.learner, class_names, encoding, class_counts=counts, **about
        )

    def watch(self, batch: int, phases: Phases) -> bool:
        """Show the watch the present fit's answers for a batch. Return True if a fit is due."""
        task = self._context.task
        if self.learner is None:
            return self.loss_watch.update(task, self.labels_of(batch, batch), None)
        labels, answer = self._answers_to(batch, phases)
        with phases(PhaseName.WATCH):
            return self.loss_watch.update(task, labels, answer)

    def _is_due(self, batch: int, phases: Phases) -> bool:
        if self.watches:
            return self.watch(batch, phases)
        if self.last_fit is None or self.incremental:
            return True
        now, then = self.rows_up_to(batch), self.rows_up_to(self.last_fit)
        return self._policy.is_scheduled(batch, now, then)

    def _seed(self, stage: int) -> None:
        if self._outside:  # the built-in models keep generators of their own
            seed_globals(self._context.seed, stage)


class StreamModel(PolicyModel):
    def __init__(
        self,
        name: str,
        changed: Mapping[str, Setting],
        context: Context,
        stream: Stream,
        policy: Policy,
        decision: str,
        delay: Delay = NO_DELAY,
    ) -> None:
        super().__init__(name, changed, replace(context, schema=stream.schema), policy, decision)
        self._stream, self.arrivals = stream, Arrivals(stream, delay)
        self._labels = stream.y[self.arrivals.order]
        self._label_changes = np.append(0, np.cumsum(self._labels[1:] != self._labels[:-1]))
        self._counted, self._counts = range(0), np.zeros(context.classes, np.intp)
        # For the watch, these are the present fit's answers, and the rows for which it gave them.
        self._answers: Answer | None = None
        self._answered = range(0)

    def batches(self, first: int, last: int) -> Rows:
        rows = self.arrivals.rows(first, last)
        return Rows(self._stream.x[rows], self._stream.y[rows])

    def labels_of(self, first: int, last: int) -> Targets:
        return self._labels[self.arrivals.span(first, last)]

    def rows_up_to(self, batch: int) -> int:
        return int(self.arrivals.span(0, batch).stop)

    def class_counts(self) -> Indices:
        """The counts are carried on, since the labels only grow unless `--history` cuts them."""
        span, counted = self.arrivals.span(*self.learnt_batches), self._counted
        if span.start != counted.start or span.stop < counted.stop:
            counted, self._counts = range(span.start, span.start), np.zeros_like(self._counts)
        new = self._labels[counted.stop : span.stop]
        self._counts = self._counts + np.bincount(new, minlength=len(self._counts))
        self._counted = range(span.start, span.stop)
        return self._counts

    @property
    def knows_one_target(self) -> bool:
        """Whether all the labels that the present fit has learnt are the same."""
        span = self.arrivals.span(*self.learnt_batches)
        return bool(self._label_changes[span.start] == self._label_changes[span.stop - 1])

    def trained_places(self) -> Indices:
        """Return the rows of the stream that the present model was trained on."""
        hold_out = self._class.uses_validation
        return np.concatenate(
            [
                training_places(
                    self._stream, self.arrivals.rows(first, last), last, hold_out=hold_out
                )
                for first, last in self._spans()
            ]
        )

    def matrices(self) -> tuple[Features, Features]:
        """Return the stream's rows and the test rows as numbers, as the model was given them."""
        stream = self._stream
        if not stream.schema:
            return stream.x, stream.x_test
        # A training row's features depend on when it came, so the encoder learns them all again.
        form = "codes" if self._class.takes in ("frame", "dicts", "nothing") else self._class.takes
        encoder = new_encoder(stream.schema, form, self._context.classes)
        spans = [self.arrivals.span(*ends) for ends in self._spans()]
        learnt = [encoder.learn(stream.x[rows], stream.y[rows]) for rows in spans]
        x, x_test = encoder.transform(stream.x), encoder.transform(stream.x_test)
        x[spans[0].start : spans[-1].stop] = np.concatenate(learnt)
        return np.nan_to_num(x), np.nan_to_num(x_test)

    def epsilon_of_fits(self, batches: list[int]) -> float:
        """Return what a private, retrained model has spent by its fits at these batches."""
        spans = [self.arrivals.span(self._policy.first_segment(last), last) for last in batches]
        return cast(Any, self.learner).model.epsilon_of_fits(spans)

    def _spans(self) -> list[tuple[int, int]]:
        """Return the first and the last batch of each fit that made the present model."""
        assert self.last_fit is not None
        if self.incremental:
            return [(batch, batch) for batch in range(self.last_fit + 1)]
        return [self.learnt_batches]

    def convert_ahead(self, segments: range) -> None:
        """Convert the rows for predicting and then learning each of these segments.

        Done between its calls, this would evict a small model from the CPU's caches.
        """
        if not (self.incremental and is_converted(learner := self.learner)) or self.converted:
            return
        stream, batch_at = self._stream, self.arrivals.batch_at
        if learner.converts_rows_alike(stream.x):
            self._convert_together(learner, segments)
            return
        for segment in segments:
            self.converted.append(ready_to_answer(learner, stream.x[stream.rows_of(segment)]))
            if (batch := batch_at(segment)) is not None:
                self.converted.append(self._ready_to_fit(batch))

    def _convert_together(self, learner: Learner, segments: range) -> None:
        stream, arrivals = self._stream, self.arrivals
        first = stream.rows_of(segments[0]).start
        model, x = ready_to_answer(learner, stream.x[first : stream.rows_of(segments[-1]).stop])
        batches = [batch for s in segments if (batch := arrivals.batch_at(s)) is not None]
        if batches:
            places = arrivals.order[arrivals.span(batches[0], batches[-1])]
            rows = Rows(stream.x[places], stream.y[places])
            _, (labelled, y), none = ready_to_fit(learner, rows, no_rows(rows))
        taken = 0
        for segment in segments:
            span = stream.rows_of(segment)
            self.converted.append((model, x[span.start - first : span.stop - first]))
            if (batch := arrivals.batch_at(segment)) is not None:
                span = slice(taken, taken := taken + arrivals.sizes[batch])
                self.converted.append((model, Rows(labelled[span], y[span]), none))

    def predict_segment(
        self, segment: int, phases: Phases, phase: PhaseName = PhaseName.INFER
    ) -> Prediction | None:
        """Predict a segment that the model has not learnt. Return None before the first fit."""
        if self.learner is None:
            return None
        if self.converted:
            model, rows = self.converted.popleft()
            prediction = self._answer(model, rows, segment, phases, phase)
        else:
            x = self._stream.x[self._stream.rows_of(segment)]
            prediction = self.predict(x, segment, phases, phase)
        self.remember(segment, prediction)
        return prediction

    def remember(self, segment: int, prediction: Prediction) -> None:
        """Spares the watch from predicting that segment again with the same fit."""
        if not self.watches:
            return
        rows, answer = self._stream.rows_of(segment), prediction.answer
        if self._answers is None:
            self._answers = np.empty((len(self._labels), *answer.shape[1:]))
        self._answers[rows] = answer
        follows = self._answered.stop == rows.start
        self._answered = range(self._answered.start if follows else rows.start, rows.stop)

    def update(self, step: int, monitor: Monitor, phases: Phases) -> Fit | None:
        """Take the labels that arrive after that segment, and learn if the policy says so."""
        batch = self.arrivals.batch_at(step)
        return None if batch is None else self.learn(batch, monitor, phases)

    def fit(self, batch: int, monitor: Monitor, phases: Phases) -> Fit:
        self._answered = range(0)
        return super().fit(batch, monitor, phases)

    def _answers_to(self, batch: int, phases: Phases) -> tuple[Targets, Answer]:
        stream, rows = self._stream, self.arrivals.order[self.arrivals.span(batch, batch)]
        # An older fit may have predicted the first of these rows.
        older = np.count_nonzero(rows < self._answered.start) if self._answered else len(rows)
        answers = [] if self._answers is None else [self._answers[rows[older:]]]
        if older:
            step = self.arrivals.steps[batch]
            answers[:0] = [
                self.predict(stream.x[rows[:older]], step, phases, PhaseName.WATCH).answer
            ]
        return stream.y[rows], np.concatenate(answers)
