"""A trial trains with some settings, and is scored on rows that it was not trained on.

It never has the test set, nor the later part of a temporal stream.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import optuna

from labconsole import metrics
from labconsole.data.encoding.raw_rows import stacked
from labconsole.data.streams.splitting import validation_split
from labconsole.data.streams.stream import Stream
from labconsole.experiment.plan.delay import NO_DELAY, Delay
from labconsole.experiment.plan.policies import Policy
from labconsole.experiment.streaming.arrivals import known_without_delay
from labconsole.experiment.streaming.model import StreamModel, unmeasured
from labconsole.experiment.streaming.objective import Objective
from labconsole.experiment.streaming.rows import no_rows, training_rows
from labconsole.experiment.streaming.scoring import Prediction, Scorer, Scores, score
from labconsole.learners.base import Context, Monitor, Rows, answer_of
from labconsole.learners.encoded import EncodedLearner
from labconsole.learners.info import Setting
from labconsole.learners.plugins.seeding import seed_globals
from labconsole.learners.registry import create_learner, is_built_in

STARTUP_TRIALS = 50
WARM_UP_STEPS = 50


@dataclass(frozen=True)
class Configuration:
    """This holds one trial's settings, with all that a worker needs to try them."""

    model: str
    settings: dict[str, Setting]
    objective: str
    decision: str
    # The finished trials' errors by epoch. The pruner needs no more, so a worker needs no storage.
    curves: list[dict[int, float]]
    metric: str | None = None
    positive: str | None = None
    # Under the temporal protocol: how many segments it streams, and how.
    segments: int = 0
    policy: Policy = field(default_factory=Policy)
    delay: Delay = NO_DELAY


@dataclass(frozen=True)
class Outcome:
    state: str  # complete, pruned or failed
    error_rate: float | None = None  # 1 - the validation score, or the error itself
    curve: dict[int, float] = field(default_factory=dict)
    problem: str | None = None


def without_test_set(stream: Stream) -> Stream:
    return replace(
        stream,
        x_test=stacked([stream.x_test[:0]]),
        y_test=stream.y_test[:0].copy(),
        test_segments=stream.test_segments[:0].copy(),
    )


def first_part(stream: Stream, segments: int) -> Stream:
    end = stream.rows_of(segments - 1).stop
    return replace(stream, x=stacked([stream.x[:end]]), y=stream.y[:end].copy())


def try_settings(
    trial: Configuration, stream: Stream, context: Context, check: Callable[[], None]
) -> Outcome:
    watcher = _Watcher(trial.curves, check)
    try:
        scores = (_predict_then_learn if stream.temporal else _validate)(
            trial, stream, context, watcher
        )
    except optuna.TrialPruned:
        return Outcome("pruned", curve=watcher.curve)
    except Exception as error:  # settings that diverge cost one trial, not the search
        check()
        return Outcome("failed", problem=f"{type(error).__name__}: {error}")
    metric = metrics.named(trial.metric or stream.task.headline)
    headline = scores[metric.key]
    if headline is None:
        return Outcome(
            "failed",
            problem="The scored rows all have one target, or give no score. Give more rows.",
        )
    return Outcome("complete", metric.as_error(headline), watcher.curve)


def _predict_then_learn(
    trial: Configuration, stream: Stream, context: Context, watcher: "_Watcher"
) -> Scores:
    model = StreamModel(
        trial.model, trial.settings, context, stream, trial.policy, trial.decision, trial.delay
    )
    known = known_without_delay(stream, trial.segments)  # A later label would look ahead.
    pooled = Scorer(context.classes, Objective.on(stream.summary, trial.metric, trial.positive))
    watcher.next_fit()  # no fit's epochs say how the trial will end
    for segment in range(trial.segments):
        if prediction := model.predict_segment(segment, unmeasured):
            rows = stream.rows_of(segment)
            if (scored := known[rows]).any():
                pooled.add(stream.y[rows][scored], Prediction(*(p[scored] for p in prediction)))
        if segment < trial.segments - 1:  # nothing would be scored after the last
            model.update(segment, watcher, unmeasured)
    return pooled.scores()


def _validate(
    trial: Configuration, stream: Stream, context: Context, watcher: "_Watcher"
) -> Scores:
    if not is_built_in(trial.model):
        seed_globals(context.seed)
    learner = create_learner(trial.model, replace(context, schema=stream.schema), trial.settings)
    if isinstance(learner, EncodedLearner):
        learner.learns_validation = False
    held_out = []
    for train, validation in _portions(trial.objective, stream, incremental=learner.incremental):
        learner.fit(train, validation if learner.uses_validation else no_rows(train), watcher)
        held_out.append(validation)
        watcher.next_fit()
    x, y = (stacked(part) for part in zip(*held_out, strict=True))
    answer = stream.task.checked(answer_of(learner, x), len(y))
    prediction = Prediction(answer, stream.task.decide(answer, stream.y, trial.decision))
    return score(y, prediction, None, Objective.on(stream.summary, trial.metric, trial.positive))


def _portions(objective: str, stream: Stream, *, incremental: bool) -> Iterator[tuple[Rows, Rows]]:
    """Yield the fits that make the final model. Their validation rows are never trained on."""
    if objective == "whole":
        train, validation = validation_split(stream.y, 0, task=stream.task)
        yield (
            Rows(stream.x[train], stream.y[train]),
            Rows(stream.x[validation], stream.y[validation]),
        )
        return
    # A cumulative model's result owes nothing to its earlier fits.
    for segment in range(stream.segments) if incremental else [stream.segments - 1]:
        yield training_rows(stream, stream.rows_of(segment, cumulative=not incremental), segment)


class _Watcher(Monitor):
    """Asks Optuna's median pruner about each epoch of a trial's first fit."""

    def __init__(self, curves: list[dict[int, float]], check: Callable[[], None]) -> None:
        self.curve: dict[int, float] = {}
        self._check = check
        self._first_fit = True
        self._judged: optuna.Trial | None = None
        if len(curves) >= STARTUP_TRIALS:
            optuna.logging.set_verbosity(optuna.logging.ERROR)
            pruner = optuna.pruners.MedianPruner(STARTUP_TRIALS, WARM_UP_STEPS)
            study = optuna.create_study(pruner=pruner)
            study.add_trials(
                optuna.trial.create_trial(value=0.0, intermediate_values=curve) for curve in curves
            )
            self._judged = study.ask()

    def check(self) -> None:
        self._check()

    def next_fit(self) -> None:
        self._first_fit = False

    def epoch(
        self,
        epoch: int,
        train_loss: float | None = None,
        validation_loss: float | None = None,
        validation_score: float | None = None,
    ) -> None:
        self.check()
        if validation_score is None or not self._first_fit:
            return
        if epoch >= WARM_UP_STEPS:
            self.curve[epoch] = 1 - validation_score
        if self._judged:
            self._judged.report(1 - validation_score, epoch)
            if self._judged.should_prune():
                raise optuna.TrialPruned
