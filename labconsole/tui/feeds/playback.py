"""Plays a session file back, and follows it while another process records it."""

import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from labconsole.session.events import PowerSamples
from labconsole.session.live.history import SessionHistory, SessionState
from labconsole.session.reading.playback import read_samples
from labconsole.session.reading.reader import Sessions, open_sessions
from labconsole.tui.feeds.feed import Feed, SamplesByMeter, add_samples, read_history
from labconsole.tui.jobs import Jobs
from labconsole.tui.power.buffer import DETAIL_US, PowerBuffer

SPEEDS = (0.25, 0.5, 1, 2, 4, 10, 30, 100, 300, 1000, 3000)
_READ_AHEAD_US = 120_000_000
_FOLLOW_SECONDS = 2.0
_FOLLOW_SHARE = 0.05  # of a core, since the machine may be the one being measured

Outcome = TypeVar("Outcome")


class PlaybackFeed(Feed):
    """It reads all events, so it is built in a job's thread. It opens paused, at the end."""

    def __init__(self, path: Path, jobs: Jobs) -> None:
        super().__init__()
        self.playing = False
        self.speed: float = 1
        self.revision = 0  # rises when something has been read
        self._jobs = jobs
        self._reads = 0
        self._closed = False
        self._overview_asked = self._following = self._zooming = False
        self._detail: tuple[int, int, SamplesByMeter] = (0, -1, {})
        self._sessions, self.history, self._follow_at = _open(path)
        self._position_us = self.history.end_us
        self._polled_at = time.monotonic()

    @property
    def now_us(self) -> int:
        return self._position_us

    @property
    def path(self) -> Path:
        return self._sessions.file().path

    @property
    def recording(self) -> bool:
        return self._sessions.file().live

    @property
    def at_end(self) -> bool:
        return self._position_us >= self.history.end_us

    @property
    def stopped(self) -> bool:
        return self.at_end and not self.recording

    def state(self) -> SessionState:
        return self.history.at(self._position_us)

    def poll(self) -> None:
        now = time.monotonic()
        if self.playing:
            self.seek(self._position_us + (now - self._polled_at) * self.speed * 1e6)
            self.playing = not self.at_end
        self._polled_at = now
        if not self._overview_asked:
            self._overview_asked = True
            self._read(lambda: self._samples(None, None, fine=False), self._take_overview)
        elif self.recording and now >= self._follow_at and not self._reads:
            self._following = True
            self._read(self._read_news, self._take_news)

    def toggle(self) -> None:
        if self.at_end and not self.playing:
            self.seek(0)
        self.playing, self._polled_at = not self.playing, time.monotonic()

    def change_speed(self, step: int) -> None:
        self.speed = SPEEDS[max(0, min(SPEEDS.index(self.speed) + step, len(SPEEDS) - 1))]

    def seek(self, t_us: float) -> None:
        self._position_us = round(max(0, min(t_us, self.history.end_us)))

    def step(self, segments: int) -> None:
        """Moves to the end of the next segment, or of the one before."""
        ends, now_us = self.history.segment_ends, self._position_us
        index = bisect_right(ends, now_us) if segments > 0 else bisect_left(ends, now_us) - 1
        self.playing = False
        self.seek(0 if index < 0 else ends[index] if index < len(ends) else self.history.end_us)

    def power(self, host: str, span_us: int, *, second: bool = False) -> PowerBuffer | None:
        """A short window needs finer samples than the overview has, so those are fetched."""
        start_us, end_us = max(0, self._position_us - span_us), self._position_us
        held_from, held_to, detail = self._detail
        if span_us <= DETAIL_US:
            if held_from <= start_us and end_us <= held_to:
                return detail.get((host, second))
            if not (self._zooming or self._following):
                self._zooming = True
                ahead_us = _READ_AHEAD_US if self.playing else _READ_AHEAD_US // 10
                end_us = min(end_us + ahead_us, self.history.end_us)
                self._read(
                    lambda: (start_us, end_us, self._samples(start_us - 2_000_000, end_us)),
                    self._take_detail,
                )
        return self.samples.get((host, second))

    def close(self) -> None:
        self._closed = True
        self._sessions.interrupt()
        if not self._reads:
            self._sessions.close()

    def _samples(
        self, start_us: int | None, end_us: int | None, *, fine: bool = True
    ) -> SamplesByMeter:
        batches = read_samples(self._sessions, start_us=start_us, end_us=end_us, with_second=True)
        wanted = takewhile(lambda _: not self._closed, batches)
        return add_samples({}, self.history, wanted, fine=fine)

    def _take_overview(self, samples: SamplesByMeter) -> None:
        self.samples = samples

    def _take_detail(self, detail: tuple[int, int, SamplesByMeter]) -> None:
        self._detail, self._zooming = detail, False

    def _read_news(self) -> tuple[Sessions, SessionHistory, float, list[PowerSamples]]:
        # Events are stored out of time order, so only reading them all again is sure to be right.
        sessions, history, follow_at = _open(self.path)
        since_us = min((buffer.end_us for buffer in self.samples.values()), default=0)
        return (
            sessions,
            history,
            follow_at,
            list(read_samples(sessions, start_us=since_us, with_second=True)),
        )

    def _take_news(self, news: tuple[Sessions, SessionHistory, float, list[PowerSamples]]) -> None:
        keeping_up = self.at_end
        self._sessions.close()
        self._sessions, self.history, self._follow_at, batches = news
        add_samples(self.samples, self.history, batches, fine=False)
        self._following = False
        if keeping_up:
            self.seek(self.history.end_us)

    def _read(self, work: Callable[[], Outcome], take: Callable[[Outcome], None]) -> None:
        def done(outcome: Outcome) -> None:
            take(outcome)
            ended()

        def failed(error: BaseException) -> None:
            ended()
            # What failed is not asked for again, so that it is reported only once.
            self._follow_at, self._following = float("inf"), False
            if not self._closed:
                raise error

        def ended() -> None:
            self._reads -= 1
            self.revision += 1
            if self._closed:
                self.close()

        self._reads += 1
        self._jobs.start(work, done, failed)


def _open(path: Path) -> tuple[Sessions, SessionHistory, float]:
    """Reads the file as it is now, and decides when to look at it again."""
    began, cpu_before = time.monotonic(), time.process_time()
    sessions = open_sessions([path])
    try:
        history = read_history(sessions)
    except BaseException:
        sessions.close()
        raise
    cost = min(time.monotonic() - began, time.process_time() - cpu_before)
    return sessions, history, time.monotonic() + max(_FOLLOW_SECONDS, cost / _FOLLOW_SHARE)
