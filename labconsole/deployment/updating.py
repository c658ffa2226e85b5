"""`update` scores a deployed model on new labelled rows, and then lets it learn them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from labconsole import metrics
from labconsole.deployment import steps
from labconsole.deployment.columns import UNKNOWN, ColumnWatch
from labconsole.deployment.folder import Folder
from labconsole.deployment.log import recorded
from labconsole.deployment.model import DeployedModel
from labconsole.deployment.records import Action, State, Step, Terms
from labconsole.deployment.rows import (
    Labelled,
    in_order,
    read_labelled,
    row_keys,
)
from labconsole.errors import LabError
from labconsole.experiment.recording.run import ActiveRun
from labconsole.experiment.streaming.model import Fit
from labconsole.experiment.streaming.objective import Objective
from labconsole.experiment.streaming.scoring import score
from labconsole.files import made_from
from labconsole.learners.runtime import limit_threads
from labconsole.learners.saving.files import write_state
from labconsole.power.identity import NO_METER
from labconsole.power.settings import MeterSettings
from labconsole.session.enums import PhaseName
from labconsole.session.events import SegmentFinished, finite
from labconsole.session.writing.pending import Phase
from labconsole.text import quoted, quoted_list


@dataclass
class Update:
    """This says what an update did. Each of its `steps` has a `score` and an `action`."""

    waiting: int  # These rows have no label yet.
    skipped: int  # These rows had been taken before.
    unknown_class: int  # The model cannot gain the class of these rows.
    gained: list[str]  # These classes are new.
    steps: list[Step] = field(default_factory=list)


def update(folder: Folder, source: Any, meter: MeterSettings) -> Update:
    folder.check_trusted(folder.read()[0].promise.metric)
    file = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    with folder.locked(), made_from(folder.index, file):
        terms, before, _ = folder.read()
        state = replace(deepcopy(replace(before, steps=[])), steps=list(before.steps))
        state.number += 1
        saved = folder.model(terms, state)
        read, rows, has_label, labelled_at, gained = read_labelled(terms, saved, source)
        target, model = saved.origin["target"], DeployedModel(terms, state, saved)
        model.read(folder)
        strange = has_label & (rows.y >= len(saved.class_names)) & bool(gained)
        if gained and (strange == has_label).all():
            raise LabError(
                f"No label in {quoted(target)} is one of the model's classes "
                f"({quoted_list(saved.class_names)}). Check the file, or deploy a new model."
            )
        if gained and not model.can_gain(len(gained)):
            gained = []
        left_out = strange & (not gained)
        usable = np.flatnonzero(has_label & ~left_out)
        keys = row_keys(rows[usable], saved.context.schema, chained=terms.rows_recur)
        is_new = np.searchsorted(model.keys, keys) == np.searchsorted(model.keys, keys, "right")
        new = usable[is_new]
        done = Update(int((~has_label).sum()), len(usable) - len(new), int(left_out.sum()), gained)
        if not len(new):
            return done
        model.keys = np.sort(np.append(model.keys, keys[is_new]), kind="stable")
        watch = ColumnWatch(saved, state.bands, folder.arrays(state, "levels")[0]["levels"])
        with recorded(folder, terms, state, meter) as run, limit_threads(terms.threads):
            stepper = _Stepper(terms, state, model, run, gained)
            parts = [
                new[part] for part in steps.cut(terms, state, rows.times[new], labelled_at[new])
            ]
            for part in parts:
                given, is_last = in_order(rows[part]), part is parts[-1]
                problems = watch.problems(given.x, read)
                watch.accept(given.x, problems)
                seen = np.append(rows.times, labelled_at[new]) if is_last else labelled_at[part]
                ends_batch = steps.begins_period(terms, state, given.times, seen)
                problems |= (
                    {target: UNKNOWN} if is_last and 2 * strange.sum() > has_label.sum() else {}
                )
                done.steps.append(stepper.step(given, problems, ends_batch=ends_batch))
            model.save(folder)
            write_state(folder.new_file(state, "levels"), {"levels": watch.levels}, {})
            run.recorder.sync()  # The session must never lack a step that the folder has.
            folder.commit(terms, state, before)
    return done


def roll_back(folder: Folder) -> State:
    """Return to the state before the last update, whose rows can then be given again."""
    folder.read()
    with folder.locked(), made_from(folder.index):
        terms, state, before = folder.read()
        if before is None:
            raise LabError(
                f"{folder.path} has no earlier state. Only the last update can be undone."
            )
        before.number = state.number  # A reader may still look for the files of that update.
        folder.commit(terms, before)
        with recorded(folder, terms, before, MeterSettings(NO_METER)):
            return before


class _Stepper:
    """It takes the steps of one update, and measures them into the session."""

    def __init__(
        self, terms: Terms, state: State, model: DeployedModel, run: ActiveRun, gained: list[str]
    ) -> None:
        self._terms, self._state, self._model = terms, state, model
        self._run, self._gained = run, gained
        # The class that the backtest sought stays the one that is sought.
        sought = Objective(None, terms.positive, model.class_names, tuple(terms.class_counts))
        label = sought.positive_label
        positive = None if label is None else model.class_names[label]
        self._objective = Objective(terms.promise.metric, positive, (*model.class_names, *gained))
        self._phases: list[Phase] = []

    def step(self, rows: Labelled, problems: dict[str, str], *, ends_batch: bool) -> Step:
        terms, state, model, run = self._terms, self._state, self._model, self._run
        self._phases, fit = [], None
        with _blaming(terms.model), run.others.watching():
            prediction = model.predict(rows.x, len(state.counts), self._phase)
            if gained := self._gained:
                model.gain(gained)
                answer, self._gained = np.pad(prediction.answer, ((0, 0), (0, len(gained)))), []
                prediction = prediction._replace(answer=answer)
            model.add(rows)
            if ends_batch or gained or not model.waits_for_period:
                fit = model.end_batch(self._phase)
        scores = score(rows.y, prediction, objective=self._objective)
        for key, value in scores.items():
            if (value := finite(value)) is not None:
                total, count = state.totals.get(key, (0.0, 0))
                state.totals[key] = [total + value * len(rows), count + len(rows)]
        fitted = fit or Fit(0, 0)
        run.emit(
            SegmentFinished,
            segment=len(state.steps),
            **fitted._asdict(),
            epochs=None,
            retrained=fit is not None,
            scores=scores,
            pooled={key: total / count for key, (total, count) in state.totals.items()},
        )
        known = rows.times[~np.isnan(rows.times)]
        period = steps.period_name(terms, known[len(known) // 2]) if len(known) else None
        newest = steps.period_name(terms, known[-1]) if len(known) else None
        state.labelled_to = max(filter(None, (state.labelled_to, newest)), default=None)
        state.learnt_to = state.labelled_to if fit else state.learnt_to
        costs = [run.recorder.energy_of(phase) for phase in self._phases]
        joules = [cost.joules for cost in costs if cost.joules is not None]
        action = Action.UPDATED if model.incremental else Action.REFITTED if fit else Action.KEPT
        state.steps.append(
            Step(
                period=period or f"update {len(state.steps) + 1}",
                rows=len(rows),
                score=finite(scores.get(metrics.named(terms.promise.metric).key)),
                action=action,
                fitted_rows=sum(fitted),
                joules=sum(joules) if len(joules) == len(costs) else None,
                energy_source=run.meter.source,
                energy_note=next(filter(None, (cost.note for cost in costs)), None),
                problems=problems,
            )
        )
        return state.steps[-1]

    @contextmanager
    def _phase(self, name: PhaseName) -> Iterator[None]:
        with self._run.phase(name, len(self._state.steps)) as phase:
            self._phases.append(phase)
            yield


@contextmanager
def _blaming(model: str) -> Iterator[None]:
    try:
        yield
    except LabError:
        raise
    except Exception as error:
        raise LabError(
            f"{model} failed on these rows ({type(error).__name__}: {error}). Nothing was changed."
        ) from error
