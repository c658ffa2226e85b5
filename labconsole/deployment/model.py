"""A `DeployedModel` follows the backtest's policy, with its rows in the deployment's folder."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from labconsole.data.encoding.raw_rows import RawRows, joined
from labconsole.data.limits import MAX_CLASSES
from labconsole.deployment.folder import Folder
from labconsole.deployment.records import State, Terms
from labconsole.deployment.rows import Keys, Labelled, in_order
from labconsole.errors import LabError
from labconsole.experiment.plan.policies import Policy, Trigger
from labconsole.experiment.streaming.drift import LossWatch
from labconsole.experiment.streaming.model import Fit, Phases, PolicyModel
from labconsole.learners.base import Monitor, Rows
from labconsole.learners.saving.model import SavedModel
from labconsole.session.enums import PhaseName
from labconsole.tasks import Answer, Indices, Targets


class DeployedModel(PolicyModel):
    """It changes the `state` that it is given, and writes nothing before `save`."""

    def __init__(self, terms: Terms, state: State, saved: SavedModel) -> None:
        context = replace(saved.context, threads=terms.threads)
        policy = terms.policy or Policy()
        super().__init__(terms.model, saved.settings, context, policy, terms.decision)
        self.learner, self.last_fit = saved.learner, state.last_fit
        self.loss_watch = LossWatch(**state.watch)
        self.keys: Keys = np.zeros(0, np.uint64)  # of every row that it has taken, sorted
        self._state, self._saved, self.class_names = state, saved, saved.class_names
        self._rows: Labelled | None = None
        self._batches: Indices = np.arange(0)  # Each kept row belongs to one.

    def can_gain(self, classes: int) -> bool:
        """A retrained model needs its rows for that, and an incremental one its own means."""
        assert self.learner
        had = len(self.class_names)
        if had + classes > MAX_CLASSES or not self.incremental:
            return had + classes <= MAX_CLASSES and self.waits_for_period
        return self.learner.with_classes(had + classes, np.arange(had)) is not None

    def gain(self, names: Sequence[str]) -> None:
        """Add classes. A retrained model is then fitted on the next batch, whatever its policy."""
        assert self.learner
        places, self.class_names = np.arange(len(self.class_names)), (*self.class_names, *names)
        self._context = replace(self._context, classes=len(self.class_names))
        self._state.counts = [counts + [0] * len(names) for counts in self._state.counts]
        if self.incremental:
            self.learner = self.learner.with_classes(len(self.class_names), places)
        else:
            self.learner = self.last_fit = None

    def add(self, rows: Labelled, batches: Indices | None = None) -> None:
        """Keep the rows as part of the next batch, or of the given ones."""
        if batches is None:
            batches = np.full(len(rows), len(self._state.counts))
        if (old := self._rows) is not None and len(old):
            schema = self._context.schema
            x = joined(schema, [old.x, rows.x]) if schema else np.concatenate([old.x, rows.x])
            rows = Labelled(x, np.append(old.y, rows.y), np.append(old.times, rows.times))
        self._rows, self._batches = rows, np.append(self._batches, batches)

    def end_batch(self, phases: Phases) -> Fit | None:
        """Close the next batch, and fit if the policy says so."""
        assert self._rows is not None
        batch = len(self._state.counts)
        self._state.counts.append(self.counted(self._rows.y[self._batches == batch]))
        fit = self.learn(batch, Monitor(), phases)
        self.forget()
        return fit

    def forget(self) -> None:
        """Drop the rows that no later fit can need."""
        assert self._rows is not None
        first = len(self._state.counts)
        if self.waits_for_period:
            first = self._policy.first_segment(first)
        if not (kept := self._batches >= first).all():
            self._rows, self._batches = self._rows[kept], self._batches[kept]

    @property
    def waits_for_period(self) -> bool:
        """Whether it counts batches, so that several files of one period must make one batch."""
        return not self.incremental and self._policy.trigger is not Trigger.ONCE

    def counted(self, labels: Targets) -> list[int]:
        classes = self._context.classes
        return np.bincount(labels, minlength=classes).tolist() if classes else [len(labels)]

    def batches(self, first: int, last: int) -> Rows:
        assert self._rows is not None
        rows = in_order(self._rows[(first <= self._batches) & (self._batches <= last)])
        return Rows(rows.x, rows.y)

    def labels_of(self, first: int, last: int) -> Targets:
        """Only the counts are kept, and a regression's decision needs no labels."""
        counts = np.sum(self._state.counts[first : last + 1], axis=0)
        return np.arange(len(counts)).repeat(counts * bool(self._context.classes))

    def rows_up_to(self, batch: int) -> int:
        return int(np.sum(self._state.counts[: batch + 1]))

    def _answers_to(self, batch: int, phases: Phases) -> tuple[Targets, Answer]:
        x, y = self.batches(batch, batch)
        return y, self.predict(x, batch, phases, PhaseName.WATCH).answer

    def read(self, folder: Folder) -> None:
        arrays, meta = folder.arrays(self._state, "learnt")
        self.keys = arrays["keys"]
        if "y" in arrays:
            x: Any = arrays["numbers"]
            if self._context.schema:
                levels = list(map(tuple, meta["levels"]))
                x = RawRows(x, arrays["codes"], levels, np.arange(len(x)))
            self.add(Labelled(x, arrays["y"], arrays["times"]), arrays["batches"])

    def save(self, folder: Folder) -> None:
        state, saved = self._state, self._saved
        arrays: dict[str, Any] = {"keys": self.keys}
        meta = {}
        if (rows := self._rows) is not None and len(rows):
            arrays |= {"numbers": rows.x, "y": rows.y, "times": rows.times}
            arrays["batches"] = self._batches
            if schema := self._context.schema:
                x = joined(schema, [rows.x])  # This drops the levels of forgotten rows.
                arrays |= {"numbers": x.numbers, "codes": x.codes}
                meta["levels"] = x.levels
        folder.write_private(state, "learnt", arrays, meta)
        state.watch = asdict(self.loss_watch)
        if self.last_fit != state.last_fit:
            assert self.last_fit is not None
            state.last_fit = self.last_fit
            file = folder.new_file(state, "model")
            if not self.write(file, self.class_names, saved.encoding, saved.origin):
                raise LabError(f"{saved.name} gave no state to save, so nothing was changed.")
