"""`labconsole.record` records the user's Python code as one run or several."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction
from typing import Any

from labconsole import text
from labconsole.conditions import Value
from labconsole.errors import LabError
from labconsole.exits import say
from labconsole.experiment.own_code.blocks import Startable
from labconsole.experiment.own_code.datasets import Dataset, load_dataset, store_dataset
from labconsole.experiment.own_code.session import MeasuredRun, measured_run, measuring_session
from labconsole.experiment.own_code.user_run import MeasuredPhase, UserRun, tag_conditions
from labconsole.experiment.recording.recording import Recording
from labconsole.power.identity import format_joules
from labconsole.power.settings import MeterSettings
from labconsole.session.live.costs import total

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
    ) -> Startable[UserRun]:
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
        return Startable(lambda: self._run(str(name), dataset, seed, tags))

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
    name: str | None = None,
    meter: str = "auto",
    roles: Mapping[str, str] | None = None,
    idle: float | None = None,
    tags: Tags = None,
    also: str | None = None,
) -> "RecordBlock":
    """Record the time and energy of a block of code in a new session.

    The whole block is one run. An exception marks it as failed, and is raised again. In a
    callback, call `start()` and `stop()` instead. As a decorator, it records each call as a run.

    Parameters
    ----------
    session : str or path, optional
        The new file. By default it is named by the time, in `sessions/`.
    name : str, optional
        The run's `model` in `results`: "python", or a decorated function's name.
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
    if callable(session):
        raise LabError("As a decorator it needs brackets. Write @labconsole.record().")
    path = None if session is None else os.fspath(session)
    settings = MeterSettings(meter, roles=dict(roles or {}), also=also)
    return RecordBlock(path, name, settings, idle, tag_conditions(tags))


class RecordBlock(Startable[UserRecording]):
    """As a decorator, it records each call as a run. They share one file and one idle baseline."""

    def __init__(
        self,
        path: str | None,
        name: str | None,
        meter: MeterSettings,
        idle: float | None,
        tags: dict[str, str],
    ) -> None:
        super().__init__(self._whole_block)
        self._path, self._name, self._meter, self._idle, self._tags = path, name, meter, idle, tags
        self._totals: list[MeasuredPhase] = []
        self._calls: Startable[Recording] = Startable(self._session)
        self._calling = threading.Lock()

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        deferred = (iscoroutinefunction, isgeneratorfunction, isasyncgenfunction)
        if any(is_kind(function) for is_kind in deferred):
            raise LabError("This function works after it returns. Use `with` inside it instead.")
        name = str(self._name or getattr(function, "__name__", "python"))

        @wraps(function)
        def recorded(*arguments: Any, **keywords: Any) -> Any:
            # A call during another is counted there, since the two would share their joules.
            if not self._calling.acquire(blocking=False):
                return function(*arguments, **keywords)
            try:
                session = (self._calls if self._calls._open else self._calls.start())._value
                assert session
                if session.recorder.forked:
                    return function(*arguments, **keywords)
                with self._run(session, name):
                    return function(*arguments, **keywords)
            finally:
                self._calling.release()

        return recorded

    def stop(self) -> None:
        super().stop()
        self._calls.stop()

    @contextmanager
    def _whole_block(self) -> Iterator[UserRecording]:
        with self._session() as session, self._run(session, str(self._name or "python")) as whole:
            yield whole

    @contextmanager
    def _run(self, session: Recording, name: str) -> Iterator[UserRecording]:
        with measured_run(session, name, name, self._tags, commit_first=not self._totals) as run:
            self._value = recording = UserRecording(session, run)
            self._totals.append(recording.total)
            try:
                yield recording
            finally:
                recording._end()

    @contextmanager
    def _session(self) -> Iterator[Recording]:
        totals: list[MeasuredPhase] = []
        self._totals = totals
        try:
            with measuring_session(self._path, self._meter, self._idle, say) as session:
                yield session
        finally:
            if totals and not (session.recorder.forked or session.recorder.failure):
                note = any(phase.energy_note for phase in totals)
                joules = total(phase.joules for phase in totals)
                energy = format_joules(joules, totals[0].energy_source, "*" if note else None)
                seconds = text.duration(sum(phase.seconds for phase in totals))
                calls = f" in {len(totals):,} calls" if totals[1:] else ""
                say(f"Recorded {seconds} and {energy}{calls} to {session.path}")
