"""What the panes ask of a source of events."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

from labconsole.session.events import Activity, MeterSilent, PowerSamples
from labconsole.session.playback import read_events
from labconsole.session.reader import Sessions
from labconsole.tui.state.course import Course, Moment
from labconsole.tui.state.power_history import PowerHistory

Histories = dict[str, PowerHistory]  # by host


class Feed(ABC):
    live = False

    def __init__(self) -> None:
        self.course = Course()
        self.histories: Histories = {}
        self.meter_trouble = ""  # why none is open
        self.silent: MeterSilent | None = None
        self.activity: Activity | None = None

    @property
    @abstractmethod
    def now_us(self) -> int: ...

    @property
    @abstractmethod
    def path(self) -> Path | None: ...

    @abstractmethod
    def moment(self) -> Moment: ...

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

    def power(self, host: str, span_us: int) -> PowerHistory | None:
        """The finest samples in memory for a window of `span_us` that ends now."""
        return self.histories.get(host)


def read_course(sessions: Sessions) -> Course:
    course = Course()
    for event in read_events(sessions, epochs=False):
        course.add(event)
    with sessions.execute("SELECT t_us, epoch FROM epoch_scores ORDER BY t_us") as result:
        for column in result.to_arrow_reader(65_536):
            course.add_epochs(*(values.to_pylist() for values in column.columns))
    [(last_sample_us,)] = sessions.query("SELECT coalesce(max(t_us), 0) FROM samples").rows
    course.end_us = max(course.end_us, last_sample_us)
    if not sessions.file().live:
        course.abandon()
    course.at()  # works out each result now, off the interface's thread
    return course


def add_samples(
    histories: Histories, course: Course, batches: Iterable[PowerSamples], *, fine: bool = True
) -> Histories:
    for batch in batches:
        host = course.host_of(batch.meter_id)
        if host not in histories:
            histories[host] = PowerHistory(fine=fine)
        histories[host].add(batch)
    return histories
