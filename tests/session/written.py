"""A session written event by event, with every kind of run that the views must handle."""

from itertools import count

from labconsole.session import events as ev
from labconsole.session.writing.store import Store

SECOND = 1_000_000


class Writer:
    def __init__(self):
        self.t_us, self.events, self._phase_ids = 0, [], count(1)
        self.emit(ev.SessionOpened, 1_750_000_000 * SECOND, "bench", "{}")
        self.emit(ev.MeterOpened, 1, "bench", "emulated", "a test", "", 625.0, shortest_phase=0.1)
        shape = (400, 8, 2, 4, "file", "stream", '{"segment_sizes": [100, 100, 100, 100]}')
        self.emit(ev.DatasetAdded, 1, 1, "load", "load.csv", "print", None, False, *shape)
        self.phase("idle", 1.0, watts=20.0)

    def emit(self, kind, *fields, **named):
        self.t_us += 1000
        self.events.append(kind(self.t_us, *fields, **named))

    def start(self, run_id, kind="stream", incremental=False, dataset_id=1, **conditions):
        model = f"model-{run_id}"
        about = {"dataset_id": dataset_id, "seed": 7, "threads": 2, "incremental": incremental}
        self.emit(ev.RunQueued, run_id, f"uid-{run_id}", kind, model, model, **about)
        for name, value in conditions.items():
            self.emit(ev.ConditionSet, run_id, name, value)
        self.emit(ev.RunStarted, run_id, 1, 0, 1, "cpu")

    def phase(self, name, seconds, *place, watts=50.0, billed=True, mark=None):
        phase_id = next(self._phase_ids)
        self.emit(ev.PhaseStarted, phase_id, 1, name, *place, billed=billed and bool(place))
        self.t_us += round(seconds * SECOND) - 1000
        self.emit(ev.PhaseEnded, phase_id, seconds)
        joules = watts and watts * seconds
        self.events.append(ev.PhaseMeasured(self.t_us, phase_id, joules, joules, 0.0, 1.0, 99))
        if mark:
            self.emit(ev.PhaseMarked, phase_id, 1, mark)

    def segment(self, run_id, segment, accuracy=None, pooled=None, attempt=1, **more):
        def scores(value):
            return {"balanced_accuracy": value, "log_loss": 1 - value} if value else {}

        own = scores(accuracy) | {"state_bytes": 100 + segment} | more.pop("scores", {})
        place = (run_id, attempt, segment)
        self.emit(ev.BlocksSummed, *place, f"sums {attempt}.{segment}")
        self.emit(ev.SegmentFinished, *place, 90, 10, 1, scores=own, pooled=scores(pooled), **more)

    def write(self, path):
        self.emit(ev.Heartbeat, 1_750_000_000 * SECOND + self.t_us, 0.0, 0.0, True)
        store = Store.create(path)
        store.write(self.events)
        store.close()
        return path


def write_both_tasks(path):
    """An audited classifier, and two regressors of which one meets a constant target."""
    w = Writer()
    shape = (400, 8, 0, 4, "file", "stream", '{"segment_sizes": [100, 100, 100, 100]}')
    w.emit(ev.DatasetAdded, 2, 1, "price", "price.csv", "other print", None, False, *shape)
    w.start(1)
    w.phase("train", 1.0, 1, 1, 0)
    w.segment(1, 0, 0.7)
    w.emit(ev.ScoreLogged, 1, 1, "membership_auc", 0.625)
    w.emit(ev.LeakageMeasured, 1, 1, None, None, 90, 60, 0.625, 0.55, 0.7, *[None] * 7)
    w.emit(ev.RunEnded, 1, 1, "done")
    for run_id, curve in ((2, (-5000.0, None, 0.5, 0.75)), (3, (0.0, 0.1, 0.2, -0.25))):
        w.start(run_id, dataset_id=2, task="regression")
        for segment, r2 in enumerate(curve):
            w.phase("train", segment + 1.0, run_id, 1, segment)
            w.segment(run_id, segment, scores={"r2": r2, "rmse": 1234.5 * run_id, "mae": 900.0})
        w.emit(ev.RunEnded, run_id, 1, "done")
    return w.write(path)


def write_every_kind(path):
    w = Writer()
    # Fitted once, a segment late, then only watched. A kill makes it do segment 2 again.
    w.start(1, protocol="temporal", delay="1", retrain="drift", history="2")
    w.segment(1, 0, retrained=False)
    w.phase("train", 2.0, 1, 1, 1)
    w.segment(1, 1)
    w.phase("infer", 9.0, 1, 1, 2, mark="late frames")
    w.segment(1, 2, 0.1, pooled=0.1, retrained=False)
    w.emit(ev.RunStarted, 1, 2, 2, 1, "cpu")
    for segment, accuracy, pooled in ((2, 0.6, 0.6), (3, 0.9, 0.8)):
        w.phase("infer", 0.2, 1, 2, segment)
        w.phase("watch", 0.02, 1, 2, segment)
        w.segment(1, segment, accuracy, pooled, attempt=2, retrained=False, note="constant")
    w.emit(ev.RunEnded, 1, 2, "done")

    # The study's protocol on another split, with one phase in doubt and one unknown.
    w.start(2, incremental=True, split="1", repeat="2", test_size="0.3", code="abc")
    for segment, watts in enumerate((50.0, None)):
        w.phase("train", 1.0, 2, 1, segment, watts=watts, mark="stuck channel")
        w.phase("infer", 0.5, 2, 1, segment)
        w.segment(2, segment, 0.7, scores={"prequential_accuracy": segment / 2, "brier_score": 0.3})
    w.emit(ev.ConditionSet, 2, "disturbed", "true")
    w.emit(ev.RunEnded, 2, 1, "failed", "It broke", "Traceback: line 3")

    # A user's own code, whose segments lie inside the billed total.
    w.start(3, "measure", None, None, commit="f00", **{"tag:lr": "0.1", "tag:depth": "3"})
    w.phase("total", 4.0, 3, 1)
    w.phase("train", 1.0, 3, 1, 0, billed=False)
    w.segment(3, 0, 0.5, scores={"perplexity": 12.0, "auc_roc": float("nan")})
    w.emit(ev.ScoreLogged, 3, 1, "balanced_accuracy", 0.75)
    w.emit(ev.RunEnded, 3, 1, "done")
    return w.write(path)
