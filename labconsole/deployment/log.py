"""A deployment's session has one run. Each update is an attempt at it, and each step a segment.

An attempt supersedes the segments from its first one on. So whatever a killed update or one that
was rolled back has left is replaced by the next.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from labconsole.conditions import Value
from labconsole.deployment.folder import SESSION, Folder
from labconsole.deployment.records import State, Terms
from labconsole.exits import say
from labconsole.experiment.own_code.datasets import store_dataset
from labconsole.experiment.recording.recording import Recording
from labconsole.experiment.recording.run import ActiveRun, Ending, new_run
from labconsole.files import restrict
from labconsole.metrics import is_function
from labconsole.power.settings import MeterSettings
from labconsole.session.enums import RunKind, Status
from labconsole.session.writing.committer import Listener
from labconsole.session.writing.recorder import Recorder
from labconsole.session.writing.start import append_to
from labconsole.session.writing.store import Store
from labconsole.tasks import task_of

_RUN = """SELECT (SELECT max(run_id) FROM session.main.runs),
(SELECT coalesce(max(attempt), 0) FROM session.main.attempts)"""


@contextmanager
def recorded(
    folder: Folder, terms: Terms, state: State, meter: MeterSettings
) -> Iterator[ActiveRun]:
    """Record the block as the attempt that follows this state."""
    run_id = attempts = 0
    last_said = None

    def start(path: Path, listener: Listener) -> Recorder:
        nonlocal run_id, attempts
        store = Store(path) if path.exists() else Store.create(path)
        try:
            restrict(path)
            store.upgrade()
            run_id, attempts = store.numbers(_RUN)
            return append_to(store, listener)
        except BaseException:
            store.close()
            raise

    def waiting(message: str | None) -> None:
        nonlocal last_said
        if message and message != last_said:
            say(last_said := message)

    with closing(Recording()) as recording:
        recording.wait_for_turn(meter, waiting)
        recording.open_meters(meter)
        recording.end_turn_unless_needed()
        recording.record_to(folder.path / SESSION, start)
        run_id = run_id or _queue(recording, terms)
        with recording.run(run_id, "cpu", attempts + 1, len(state.steps)) as run:
            try:
                yield run
            except Exception as error:  # Its message may quote a cell.
                run.ending = Ending(Status.FAILED, f"The update failed ({type(error).__name__}).")
                raise
    if failure := recording.recorder.failure:
        say(f"The session lacks a part of this update. {failure}")


def _queue(recording: Recording, terms: Terms) -> int:
    metric = terms.promise.metric
    conditions: dict[str, Value] = {
        "task": task_of(len(terms.class_counts)).name,
        "protocol": "temporal",
        "metric": metric,
        "positive": terms.positive,
        "score_function": metric if is_function(metric) else None,
    }
    dataset_id = store_dataset(recording.recorder, f"{terms.dataset} (deployed)")
    run = new_run(RunKind.MEASURE, terms.model, terms.variant, {}, dataset_id=dataset_id)
    return recording.queue(run, conditions).run_id
