"""Defines what the panes ask of a source of events."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

from labconsole.session.events import Activity, MeterSilent, PowerSamples
from labconsole.session.live.history import SessionHistory, SessionState
from labconsole.session.reading.playback import read_events
from labconsole.session.reading.reader import Sessions
from labconsole.tui.power.buffer import PowerBuffer

SamplesByMeter = dict[tuple[str, bool], PowerBuffer]  # by host, and whether it is the second meter


class Feed(ABC):
    live = False

    def __init__(self) -> None:
        self.history = SessionHistory()
        self.samples: SamplesByMeter = {}
        self.meter_trouble = ""  # why none is open
        self.silent: MeterSilent | None = None
        self.activity: Activity | None = None

    @property
    @abstractmethod
    def now_us(self) -> int: ...

    @property
    @abstractmethod
    def path(self) -> Path | None: ...

    @property
    @abstractmethod
    def recording(self) -> bool: ...

    @abstractmethod
    def state(self) -> SessionState: ...

    @property
    def paused(self) -> bool:
        """Whether the runs wait between segments."""
        return False

    @property
    def measuring(self) -> bool:
        """Whether drawing now could be billed to a run."""
        return False

    @property
    def stopped(self) -> bool:
        """Whether no further run will start by itself."""
        return not self.measuring and not self.paused

    def power(self, host: str, span_us: int, *, second: bool = False) -> PowerBuffer | None:
        """Returns the finest samples in memory for a window of `span_us` that ends now."""
        return self.samples.get((host, second))


def read_history(sessions: Sessions) -> SessionHistory:
    history = SessionHistory()
    for event in read_events(sessions, epochs=False):
        history.add(event)
    with sessions.execute("SELECT t_us, epoch FROM epoch_scores ORDER BY t_us") as result:
        for column in result.to_arrow_reader(65_536):
            history.add_epochs(*(values.to_pylist() for values in column.columns))
    [(last_sample_us,)] = sessions.query("SELECT coalesce(max(t_us), 0) FROM samples").rows
    history.end_us = max(history.end_us, last_sample_us)
    if not sessions.file().live:
        history.abandon()
    history.at()  # works out each result now, off the interface's thread
    return history


def add_samples(
    samples: SamplesByMeter,
    history: SessionHistory,
    batches: Iterable[PowerSamples],
    *,
    fine: bool = True,
) -> SamplesByMeter:
    for batch in batches:
        key = (history.host_of(batch.meter_id), batch.second)
        if key not in samples:
            samples[key] = PowerBuffer(fine=fine)
        samples[key].add(batch)
    return samples
