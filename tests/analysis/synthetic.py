"""Writes real session files whose figures are chosen, for the report's tests and benchmark."""

import hashlib
import json
import uuid
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.recordings import read_recordings
from labconsole.conditions import as_text
from labconsole.notices.base import StoredText
from labconsole.power.readings import Channel, Layout, SampleBatch
from labconsole.results.options import ReportOptions
from labconsole.session import events
from labconsole.session.writing.store import RawSamples, Store
from labconsole.statistics.blocks import BlockSums
from labconsole.statistics.error_sums import ErrorSums

WATTS = 50.0
IDLE_WATTS = 10.0
INFER_JOULES = 1.0
_SAMPLE_US = 1600
_TREES_AND_THE_LIKE = (
    "lightgbm",
    "xgboost",
    "catboost",
    "knn",
    "svm",
    "linear",
    "decision",
    "random",
)


def compare(sessions):
    return Comparison(read_recordings(sessions, ReportOptions()), ReportOptions())


def block_sums(accuracy, rows=1000, classes=2, seed=0):
    """The stored sums of a model that is right on that share of each class, on rows of its own."""
    labels, random = np.arange(rows) % classes, np.random.default_rng(seed)
    per_class = rows // classes + 1
    wrong = random.permutation(per_class)[np.arange(rows) // classes] >= accuracy * per_class
    chosen = (labels + wrong * random.integers(1, classes, rows)) % classes
    answers = np.where(np.eye(classes)[chosen], 0.85, 0.15 / (classes - 1))
    return BlockSums.of(labels, chosen, answers).to_json()


def error_sums(r2, spread=1.0, rows=1000, seed=0):
    """The stored sums of a regressor with about that R squared, with errors of its own."""
    targets = np.random.default_rng(1000).normal(0, spread, rows)
    errors = np.random.default_rng(seed).normal(0, 1, rows)
    errors *= targets.std() * np.sqrt((1 - r2) / np.mean(errors**2))
    return ErrorSums.of(targets, targets + errors).to_json()


class SyntheticSession:
    """Every phase draws WATTS, so its seconds are its joules over WATTS. `with` saves it."""

    def __init__(
        self,
        path: Path | str,
        source="pmd-usb",
        host="machine-1a2b3c4d",
        *,
        idle=True,
        also=None,
        **facts,
    ):
        self.path = Path(path)
        self.host = host
        self.now = 0
        self.samples: list[RawSamples] = []
        environment = {"cpu": "Test CPU", "libraries": {"torch": "2.13.0"}}
        self.events = [
            events.SessionOpened(0, 1_750_000_000_000_000, host, json.dumps(environment))
        ]
        self._ids = count(1)
        self._segments: dict[int, int] = {}
        self._regression: set[int] = set()
        self.meter(source, **facts)
        self.second_id = next(self._ids) if also else None
        if also:
            second = (self.now, self.second_id, host, also, "a second meter", "", 1)
            self.events.append(events.MeterOpened(*second, beside_meter_id=self.meter_id))
        if idle:
            self._phase("idle", IDLE_WATTS, seconds=1.0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        store = Store.create(self.path)
        store.write(self.events, self.samples)
        store.close()

    def meter(self, source, **facts):
        self.source, self.meter_id = source, next(self._ids)
        opened = (self.now, self.meter_id, self.host, source, f"a {source} meter", "", 625)
        self.events.append(events.MeterOpened(*opened, **facts))

    def dataset(
        self,
        name,
        segments=5,
        *,
        data=None,
        task_id=None,
        rows=1000,
        classes=2,
        order="shuffled",
        preprocess="stream",
        generated=False,
        **summary,
    ):
        dataset_id = next(self._ids)
        self._segments[dataset_id] = segments
        if not classes:
            self._regression.add(dataset_id)
        fingerprint = hashlib.sha256((data or name).encode()).hexdigest()
        summary = json.dumps({"segment_sizes": [rows // segments] * segments, **summary})
        shape = (rows, 8, classes, segments, order, preprocess, summary)
        self._add(
            events.DatasetAdded, dataset_id, 1, name, name, fingerprint, task_id, generated, *shape
        )
        return dataset_id

    def run(
        self,
        dataset_id,
        variant,
        accuracy: float | Sequence[float] = 0.8,
        joules: float | Sequence[float] = 10.0,
        *,
        loss: float | Sequence[float] = 0.4,
        seed=0,
        status="done",
        finished=None,
        uid=None,
        settings=None,
        decision="argmax",
        tuning_uid=None,
        sampled=False,
        prequential=None,
        sums=None,
        fits=None,
        rows=None,
        serving=None,
        start_up=None,
        mark=None,
        **conditions,
    ):
        """`joules` are each segment's for training, and NaN is unknown. Inference takes 1 J.

        On a dataset with no classes, `accuracy` is R squared (NaN if unknown) and `loss` is RMSE.
        `serving` gives the joules of a prediction by batch size, and `fits` the segments that fit.
        `rows` are each fit's, and `start_up` the joules of starting a job.
        """
        model = variant.partition(" (")[0]
        incremental = model.startswith("imlp")
        network = not model.startswith(_TREES_AND_THE_LIKE)
        run_id, uid = next(self._ids), uid or uuid.uuid4().hex
        stored = json.dumps(settings or {})
        kind = (decision, 1, incremental, network, tuning_uid)
        self._add(
            events.RunQueued, run_id, uid, "stream", model, variant, stored, dataset_id, seed, *kind
        )
        if regression := dataset_id in self._regression:
            conditions["task"] = "regression"
        for name, value in conditions.items():
            self._add(events.ConditionSet, run_id, name, as_text(value))
        if status == "queued":
            return run_id
        self._add(events.RunStarted, run_id, 1, 0, self.meter_id, "cpu")
        planned = self._segments[dataset_id]
        figures = zip(
            *(np.broadcast_to(v, planned).tolist() for v in (accuracy, joules, loss)), strict=True
        )
        first_event, began = len(self.events), self.now
        for segment, (score, spent, log_loss) in enumerate(list(figures)[:finished]):
            if spent or fits is None:
                phase_id = self._phase("train", spent, run_id, segment)
            if mark:
                self._add(events.PhaseMarked, phase_id, self.meter_id, mark)
            self._phase("infer", INFER_JOULES, run_id, segment)
            learnt = 500 * (1 if incremental else segment + 1)
            if rows is not None:
                learnt = int(np.broadcast_to(rows, planned)[segment]) - 80
            forgetting = (0.02 if incremental else 0.005) * segment / planned
            scores = dict.fromkeys(["balanced_accuracy", "f1_macro", "auc_roc"], score)
            scores |= {"log_loss": log_loss, "state_bytes": learnt * 100}
            if segment:
                scores["prequential_accuracy"] = (
                    score - 0.05 if prequential is None else prequential
                )
                scores |= {"backward_transfer": -forgetting, "forgetting": forgetting}
            if regression:
                scores = {"rmse": log_loss, "mae": 0.8 * log_loss, "state_bytes": learnt * 100}
                scores |= {} if np.isnan(score) else {"r2": score}
            if sums and segment == planned - 1:
                self._add(events.BlocksSummed, run_id, 1, segment, sums)
            retrained = fits is None or segment in fits
            place = (self.now, run_id, 1, segment, learnt, 80, 10)
            self.events.append(events.SegmentFinished(*place, retrained=retrained, scores=scores))
        for batch, each in (serving or {}).items():
            for noise in (0.99, 1.01, 1.0):
                phase_id = self._phase("serve", each * batch * 100 * noise, run_id, billed=False)
                self._add(events.ServingMeasured, run_id, 1, phase_id, batch, 100, 0.001, 0.004)
        if start_up:
            self._phase("start-up", start_up, run_id, billed=False)
        if sampled:
            self._sample(began, self.events[first_event:])
        if status != "interrupted":
            self._add(
                events.RunEnded,
                run_id,
                1,
                status,
                "It <b>broke</b>" if status == "failed" else None,
            )
        return run_id

    def search(self, dataset_id, uid, joules, trials, *, model="mlp", search="one", killed=False):
        run_id = next(self._ids)
        settings = json.dumps({"search": search})
        self._add(events.RunQueued, run_id, uid, "tune", model, model, settings, dataset_id)
        if dataset_id in self._regression:
            self._add(events.ConditionSet, run_id, "task", "regression")
        self._add(events.RunStarted, run_id, 1, 0, self.meter_id, "cpu")
        for trial in trials:
            self._phase("tune", joules / len(trials), run_id)
            self._add(events.TrialFinished, run_id, trial, "complete", 0.3 - trial / 100, "{}")
        if killed:
            self._add(
                events.PhaseStarted, next(self._ids), self.meter_id, "tune", run_id, 1, None, True
            )
        else:
            self._add(events.RunEnded, run_id, 1, "done")

    def command(self, line, joules, repeat=0, *, status="done", mark=None, **conditions):
        run_id = next(self._ids)
        self._add(events.RunQueued, run_id, uuid.uuid4().hex, "measure", line.split()[0], line)
        for name, value in {"repeat": repeat, **conditions}.items():
            self._add(events.ConditionSet, run_id, name, as_text(value))
        self._add(events.RunStarted, run_id, 1, 0, self.meter_id, "cpu")
        phase_id = self._phase("command", joules, run_id)
        if mark:
            self._add(events.PhaseMarked, phase_id, self.meter_id, mark)
        self._add(events.RunEnded, run_id, 1, status)

    def warn(self, notice, **about):
        """Plain text is stored as a release without fields would have stored it."""
        notice = StoredText("test", notice) if isinstance(notice, str) else notice
        self.events.append(events.Warned.of(self.now, notice, **about))

    def _add(self, event, *fields):
        self.events.append(event(self.now, *fields))

    def _phase(self, phase, joules, run_id=None, segment=None, seconds=None, billed=True):
        phase_id, billed = next(self._ids), billed and run_id is not None
        seconds = seconds or (1.0 if np.isnan(joules) else joules / WATTS)
        known = None if np.isnan(joules) or self.source == "none" else joules
        self._add(
            events.PhaseStarted,
            phase_id,
            self.meter_id,
            phase,
            run_id,
            None if run_id is None else 1,
            segment,
            billed,
        )
        self.now += round(seconds * 1e6)
        self._add(events.PhaseEnded, phase_id, seconds)
        self._add(events.PhaseMeasured, phase_id, known, known, None, float(known is not None), 9)
        if self.second_id:
            self._add(
                events.SecondMeasured, phase_id, self.second_id, 1.5 * joules, None, None, 1, 9
            )
        self.now += 20_000
        return phase_id

    def _sample(self, began, recorded):
        t_us = np.arange(began, self.now, _SAMPLE_US)
        edges = [e.t_us for e in recorded if isinstance(e, events.PhaseStarted | events.PhaseEnded)]
        watts = np.where(np.searchsorted(edges, t_us, "right") % 2, WATTS, IDLE_WATTS)
        readings = 1000 * (watts + np.random.default_rng(0).normal(0, 1, len(t_us)))
        layout = Layout((Channel("EPS1", "cpu", 0.001),))
        batch = SampleBatch(layout, t_us, readings.astype(np.int32)[:, None], None)
        self.samples.append(RawSamples(self.meter_id, next(self._ids), batch))
