"""A session made from fixed events: nothing of this machine, its clock or a model is in it."""

import json
from itertools import count

import numpy as np

from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.plan_file import plan_to_toml
from labconsole.notices.runs import Busy
from labconsole.power.readings import Channel, Layout, SampleBatch
from labconsole.session import events as ev
from labconsole.session.live.history import SessionHistory
from labconsole.session.writing.store import RawSamples, Store

SECOND = 1_000_000
UNIX_US = 1_750_000_000 * SECOND
LAYOUT = Layout((Channel("EPS1", "cpu", 0.1), Channel("PCIE1", "gpu", 0.1)))
IDLE_WATTS = 20.0
ODD_NAME = "[/x]"

# Variant, incremental, accuracy at the end, training seconds at segment 0, and watts.
MODELS = (
    ("imlp", True, 0.84, 0.5, 50.0),
    ("mlp", False, 0.85, 0.5, 55.0),
    ("lightgbm", False, 0.87, 0.3, 70.0),
)


class Script:
    """Writes a session's events as the runner would, on a clock of its own."""

    def __init__(self, source="emulated", models=("imlp", "mlp", "lightgbm")):
        self.t_us = 0
        self.events = []
        self.loads = []  # start, end and watts
        self.meter_id = 0
        self._phase_ids, self._run_ids, self._dataset_ids = count(1), count(1), count(1)
        self.open(source)
        self.emit(ev.PlanAdded, 1, plan_to_toml(Plan(("digits",), models, seeds=(7,))))

    def emit(self, kind, *fields, **named):
        self.t_us += 1000
        self.events.append(kind(self.t_us, *fields, **named))

    def open(self, source="emulated", **facts):
        self.meter_id += 1
        self.emit(ev.SessionOpened, UNIX_US + self.t_us, "bench", "{}")
        self.emit(
            ev.MeterOpened, self.meter_id, "bench", source, "PMD-USB emulator", "", 100.0, **facts
        )

    def dataset(self, name, segments=4, order="shuffled", plan_id=1):
        number = next(self._dataset_ids)
        shape = (3000, 8, 2, segments, order, "stream", "{}")
        names = (name, name, f"print-{name}")
        self.emit(ev.DatasetAdded, number, plan_id, *names, None, False, *shape)
        return number

    def queue(self, variant, dataset_id, seed=42, incremental=True, **conditions):
        run_id, settings = next(self._run_ids), json.dumps({"window": 10, "attention": True})
        named = (variant.partition("[")[0] or variant, variant, settings, dataset_id, seed)
        self.emit(ev.RunQueued, run_id, f"uid-{run_id}", "stream", *named, "argmax", 1, incremental)
        for name, value in conditions.items():
            self.emit(ev.ConditionSet, run_id, name, str(value))
        return run_id

    def start(self, run_id, attempt=1, first_segment=0):
        self.emit(ev.RunStarted, run_id, attempt, first_segment, self.meter_id, "cpu")

    def phase(self, name, seconds, watts, *place, ends=True, coverage=1.0):
        """`watts` of None is a phase that the meter missed."""
        phase_id = next(self._phase_ids)
        self.emit(ev.PhaseStarted, phase_id, self.meter_id, name, *place, billed=bool(place))
        start_us = self.t_us
        if name == "train":
            for epoch in range(3):
                t_us = start_us + round(seconds * SECOND * (epoch + 1) / 4)
                self.events.append(ev.EpochFinished(t_us, *place, epoch, 0.5, 0.5, 0.8))
        self.t_us += round(seconds * SECOND)
        self.loads.append((start_us, self.t_us, watts))
        if ends:
            joules = None if watts is None else watts * seconds
            self.events.append(ev.PhaseEnded(self.t_us, phase_id, seconds))
            energy = (joules, joules, 0.0, 0.0 if watts is None else coverage, int(seconds * 100))
            self.events.append(ev.PhaseMeasured(self.t_us, phase_id, *energy))

    def segment(self, run_id, segment, accuracy, seconds=1.0, watts=50.0, attempt=1, **doubts):
        self.phase("train", seconds, watts, run_id, attempt, segment, **doubts)
        self.phase("infer", 0.05, 35.0, run_id, attempt, segment)
        scores = {
            "balanced_accuracy": accuracy,
            "f1_macro": accuracy - 0.01,
            "log_loss": 1.15 - accuracy,
            "auc_roc": min(1.0, accuracy + 0.1),
            "brier_score": 1 - accuracy,
            "calibration_error": 0.04,
            "state_bytes": 120_000,
        }
        if segment:
            scores |= {
                "prequential_accuracy": accuracy - 0.03,
                "backward_transfer": -0.02,
                "forgetting": 0.03,
            }
        counts = (run_id, attempt, segment, 540, 96, 3)
        self.emit(ev.SegmentFinished, *counts, retention=[accuracy], scores=scores)
        self.t_us += SECOND // 10

    def end(self, run_id, status="done", error=None, attempt=1):
        self.emit(ev.RunEnded, run_id, attempt, status, error)

    def finished(self, variant, dataset_id, seed, accuracy, watts=50.0, **conditions):
        """A whole run of one segment."""
        run_id = self.queue(variant, dataset_id, seed, **conditions)
        self.start(run_id)
        self.segment(run_id, 0, accuracy, watts=watts)
        self.end(run_id)
        return run_id

    def write(self, path, *, closed=True, gap=None):
        self.emit(ev.Heartbeat, UNIX_US + self.t_us, 0.0, 0.0, closed)
        t_us = np.arange(0, self.t_us, SECOND // 100)
        watts = np.full(len(t_us), IDLE_WATTS)
        for start_us, end_us, load in self.loads:
            watts[(t_us >= start_us) & (t_us < end_us)] = load or IDLE_WATTS
        readings = np.column_stack([(watts - 8) * 10, np.full(len(t_us), 80)]).astype(np.int32)
        parts = [t_us >= 0]
        if gap:
            parts = [t_us <= gap[0], t_us >= gap[1]]
            self.events.append(ev.SamplesLost(gap[1], 1, gap[0], "the port vanished"))
        samples = [
            RawSamples(1, stretch, SampleBatch(LAYOUT, t_us[part], readings[part], None))
            for stretch, part in enumerate(parts, 1)
        ]
        store = Store.create(path)
        store.write(self.events, samples)
        store.close()
        return path


def write_comparison(path):
    """Three models on two datasets, one run that fails, a gap in the samples and a warning."""
    script = Script()
    datasets = [script.dataset("phoneme"), script.dataset(ODD_NAME)]
    runs = [
        (script.queue(variant, dataset, incremental=incremental), dataset, incremental, *rest)
        for dataset in datasets
        for variant, incremental, *rest in MODELS
    ]
    broken = script.queue("svm", datasets[1], incremental=False)
    script.phase("idle", 3, IDLE_WATTS)
    gap = (script.t_us + SECOND // 10, script.t_us + 2 * SECOND)
    script.t_us += 3 * SECOND
    script.emit(ev.Warned, "classes", f"A segment of {ODD_NAME} lacks a class.", None, datasets[1])
    for run_id, dataset, incremental, accuracy, seconds, watts in runs:
        script.start(run_id)
        for segment in range(4):
            reached = accuracy - 0.04 * dataset - 0.08 / (segment + 1) ** 2
            script.segment(run_id, segment, reached, seconds * (incremental or segment + 1), watts)
        script.end(run_id)
    script.start(broken)
    script.end(broken, "failed", f"ValueError: no column {ODD_NAME} [bold]here")
    return script.write(path, gap=gap)


def write_seeds(path):
    """Three models and three seeds on a busy machine. The best run is not the best mean's."""
    script = Script("estimate")
    dataset = script.dataset("phoneme")
    scores = {"imlp": (0.80, 0.81, 0.82), "mlp": (0.97, 0.85, 0.85), "lightgbm": (0.90, 0.91, 0.92)}
    script.t_us += 2 * SECOND
    runs = [
        (script.queue(variant, dataset, seed, incremental), scores[variant][seed], seconds, watts)
        for seed in range(3)
        for variant, incremental, _, seconds, watts in MODELS
    ]
    for run_id, accuracy, seconds, watts in runs:
        script.start(run_id)
        for segment in range(4):
            script.segment(run_id, segment, accuracy - (3 - segment) / 20, seconds, watts + run_id)
        if run_id % 2:
            script.emit(ev.Warned.of, Busy(1 + run_id / 10, "run"), run_id)
        script.end(run_id)
    return script.write(path)


def folded(events):
    history = SessionHistory()
    for event in events:
        history.add(event)
    return history
