"""`labconsole.record` records the user's Python code as one run or several."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from labconsole.conditions import Value
from labconsole.errors import LabError
from labconsole.exits import say
from labconsole.experiment.own_code.datasets import Dataset, load_dataset, store_dataset
from labconsole.experiment.own_code.session import MeasuredRun, measured_run, measuring_session
from labconsole.experiment.own_code.user_run import UserRun, tag_conditions
from labconsole.experiment.recording.recording import Recording
from labconsole.power.settings import MeterSettings

Tags = Mapping[str, object] | None


class UserRecording(UserRun):
    """`record` yields this. It is the run of the whole block, and can hold further runs.

    Attributes
    ----------
    path : pathlib.Path
        The session file.
    """

    def __init__(self, recording: Recording, measured: MeasuredRun) -> None:
        super().__init__(measured)
        self.path, self._recording = recording.path, recording
        self._dataset_ids: dict[Dataset | str, int] = {}
        self._one_at_a_time = threading.Lock()
        self._holds_runs = False

    @property
    def failure(self) -> str | None:
        """This says why the recording stopped early, if it did."""
        return self._active.recorder.failure

    def dataset(self, source: str | os.PathLike[str], *, split: int = 0, **options: Any) -> Dataset:
        """Load a dataset as `labconsole run` does. `options` are its data options, by keyword."""
        return load_dataset(os.fspath(source), split, options)

    def run(
        self,
        name: str,
        *,
        dataset: Dataset | str | None = None,
        seed: int | None = None,
        tags: Tags = None,
    ) -> AbstractContextManager[UserRun]:
        """Record a block as a run of its own.

        Parameters
        ----------
        name : str
            Its `model` in `results`. Runs that differ at most in `seed` are averaged in `means`.
        dataset : Dataset or str, optional
            With a `recording.dataset(...)`, the run is ranked against the built-in models on
            that dataset, and like them is billed only for its phases `train` and `infer`. A name
            stands for data of your own: runs that give the same name are ranked together.
        seed : int, optional
            It is stored; seeding your code is left to you.
        tags : mapping, optional
            Names and values, such as hyperparameters.
        """
        return self._run(str(name), dataset, seed, tags)

    @contextmanager
    def _run(
        self, name: str, dataset: Dataset | str | None, seed: Any, tags: Tags
    ) -> Iterator[UserRun]:
        self._check_open()
        if seed is not None and not (hasattr(seed, "__index__") and abs(seed) < 2**63):
            raise LabError(f"The seed is {seed!r}. Give a whole number.")
        if not isinstance(dataset, Dataset | str | None):
            raise LabError("A run's dataset is a name, or what `recording.dataset(...)` gave.")
        conditions: dict[str, Value] = {**tag_conditions(tags)}
        queued: dict[str, Any] = {"seed": None if seed is None else int(seed)}
        loaded = dataset if isinstance(dataset, Dataset) else None
        if loaded:
            conditions |= loaded.stream.summary.run_conditions
            queued["decision"] = loaded.stream.task.decision("argmax")
        if not self._one_at_a_time.acquire(blocking=False):
            raise LabError(
                "Another run is still open, and the two would share their joules. End it first."
            )
        try:
            if not self._holds_runs:
                self._holds_runs = True
                self._active.set_conditions({"holds_runs": True})
            if dataset:
                if dataset not in self._dataset_ids:
                    self._dataset_ids[dataset] = store_dataset(self._active.recorder, dataset)
                queued["dataset_id"] = self._dataset_ids[dataset]
            with measured_run(
                self._recording, name, name, conditions, billed=not loaded, **queued
            ) as measured:
                run = UserRun(measured, loaded)
                try:
                    yield run
                finally:
                    run._end()
        finally:
            self._one_at_a_time.release()


def record(
    session: str | os.PathLike[str] | None = None,
    *,
    name: str = "python",
    meter: str = "auto",
    roles: Mapping[str, str] | None = None,
    idle: float | None = None,
    tags: Tags = None,
    also: str | None = None,
) -> AbstractContextManager[UserRecording]:
    """Record the time and energy of a block of code in a new session.

    The whole block is one run. An exception marks it as failed, and is raised again.

    Parameters
    ----------
    session : str or path, optional
        The new file. By default it is named by the time, in `sessions/`.
    name : str, default "python"
        The run's `model` in `results`.
    meter : str, default "auto"
        As `--meter` takes it, such as "rapl" or "pmd:/dev/ttyUSB0".
    roles : mapping, optional
        What each of the meter's channels feeds, such as `{"EPS1": "gpu"}`.
    idle : float, optional
        Seconds of idle baseline to take first, for net joules. 60 on a real meter.
    tags : mapping, optional
        Names and values to store with the run.
    also : str, optional
        A second meter, recorded beside the first.

    Returns
    -------
    context manager of UserRecording
        It has `phase`, `segment`, `log`, `tag`, `dataset` and `run`, and the file's `path`.

    Raises
    ------
    LabError
        If the file exists or cannot be written, or the meter cannot be opened.

    Examples
    --------
    >>> import labconsole
    >>> with labconsole.record("sum.duckdb", meter="estimate") as recording:
    ...     with recording.phase("add") as phase:
    ...         total = sum(range(1_000_000))
    ...     recording.log(total=total)
    >>> phase.joules > 0, phase.energy_source
    (True, 'estimate')
    """
    path = None if session is None else os.fspath(session)
    settings = MeterSettings(meter, roles=dict(roles or {}), also=also)
    return _recording(path, str(name), settings, idle, tag_conditions(tags))


@contextmanager
def _recording(
    path: str | None, name: str, meter: MeterSettings, idle: float | None, tags: dict[str, str]
) -> Iterator[UserRecording]:
    with (
        measuring_session(path, meter, idle, say_waiting=say) as session,
        measured_run(session, name, name, tags, commit_first=True) as run,
    ):
        recording = UserRecording(session, run)
        try:
            yield recording
        finally:
            recording._end()
