"""Decides when to draw. The console shares the interpreter and the power rail with the model."""

import threading
import time
from collections.abc import Callable, Sequence

from labconsole.experiment.runner.remote import is_paused
from labconsole.tui.jobs import Call
from labconsole.tui.pages import Pages
from labconsole.tui.services import Services
from labconsole.tui.widgets.pane import Pane

POLL_SECONDS = 0.25
_FRAME_SECONDS = 1.0  # between frames
_RESTING_SECONDS = 3.0  # between frames while only the power trace moves
_QUIET_SECONDS = 5.0  # between frames in quiet mode
_MEASURING_SHARE = 0.02  # of a core


class FrameScheduler:
    def __init__(self, services: Services, pages: Pages, after_frame: Callable[[], object]) -> None:
        self.count = 0
        self.holding = False  # quiet mode is waiting for a segment's end to draw
        self._services, self._feeds, self._pages = services, services.feeds, pages
        self._after_frame = after_frame
        self._drawn_at = 0.0
        self._turn = 0
        self._budget = CpuBudget(_MEASURING_SHARE)
        self._playback_shown: object = None
        self._waits_shown: set[str] = set()

    @property
    def silent(self) -> bool:
        """Whether quiet mode forbids drawing now."""
        return self._services.preferences.quiet and self._feeds.measuring

    @property
    def _resting(self) -> bool:
        return not (self._feeds.busy or self._services.jobs.pending)

    def draw(self, panes: Sequence[Pane] | None = None) -> None:
        """Draws the bars, and these panes or else all. Each repaints only what has changed."""
        feeds, pages = self._feeds, self._pages
        if not pages.screen.is_active:
            return
        self.count += 1
        if panes is None or feeds.playback:
            panes, self._drawn_at = pages.fed_panes, time.monotonic()
        feeds.poll()
        feed = feeds.current
        state = feed.state() if feed else None
        recording = bool(feed and feed.recording)
        flags = {
            "quiet": self._services.preferences.quiet,
            "live runs go on": feeds.playback and feeds.busy,
            "plan paused": feeds.playback and recording and is_paused(feeds.playback.path),
        }
        if feeds.playback:
            pages.bar.draw(feeds.playback)
        if feed and state and pages.in_lab:
            for pane in panes:
                pane.show(feed, state)
        self._after_frame()
        pages.top.draw(feed, state, recording, [flag for flag, on in flags.items() if on])

    def try_draw(self) -> None:
        """Draws everything, and shows any error in a dialog."""
        self._services.prompts.attempt(self.draw)

    def tick(self) -> None:
        """Draws a frame if one is due. The screen calls it every `POLL_SECONDS`."""
        feeds = self._feeds
        feeds.poll()
        waited = time.monotonic() - self._drawn_at + POLL_SECONDS / 2
        if self.silent:
            if waited > _QUIET_SECONDS and not self.holding and self._pages.screen.is_active:
                self.holding = True
                self._services.jobs.start(self._draw_between_segments)
        elif feeds.live and feeds.live.activity and self._is_new_wait(feeds.live.activity.message):
            self.draw()
        elif feeds.measuring:
            self._draw_one_pane()
        elif playback := feeds.playback:
            shown = (playback.now_us, playback.playing, playback.revision)
            if shown != self._playback_shown or feeds.news:
                self._playback_shown = shown
                self.draw()
        elif feeds.news or waited > (_RESTING_SECONDS if self._resting else _FRAME_SECONDS):
            self.draw()

    def _is_new_wait(self, message: str) -> bool:
        """A model's first warm-up is long and unbilled, so the results before it show at once."""
        is_new = message not in self._waits_shown
        self._waits_shown.add(message)
        return is_new

    def _draw_one_pane(self) -> None:
        """The panes take turns, so that a key never waits for a whole frame."""
        if self._budget.allows_frame():
            self._turn = (self._turn + 1) % round(_FRAME_SECONDS / POLL_SECONDS)
            panes = self._pages.fed_panes[self._turn : self._turn + 1]
            if self._turn == 0 or (panes and not self._feeds.playback):
                self.draw(panes)

    def _draw_between_segments(self) -> None:
        """Quiet mode holds the runs until its frame has reached the terminal."""
        screen, painted = self._pages.screen, threading.Event()

        def draw() -> None:
            self.try_draw()
            screen.call_after_refresh(screen.set_timer, 0.05, painted.set)

        try:
            with self._feeds.unmeasured():
                screen.post_message(Call(draw))
                painted.wait(2.0)
        finally:
            self.holding = False


class CpuBudget:
    """Limits this thread to a share of a core, with a token bucket of CPU seconds."""

    _MOST_SAVED = 0.01
    _MOST_OWED = 0.06
    _LONGEST_WAIT = 0.9  # seconds; or a slow machine or a moving mouse would stop all frames

    def __init__(
        self,
        share: float,
        clock: Callable[[], float] = time.monotonic,
        spent: Callable[[], float] = time.thread_time,
    ) -> None:
        self._clock = clock
        self._unspent = lambda: share * clock() - spent()
        self._last, self._allowed_at = self._unspent(), clock()
        self._seconds = 0.0

    def allows_frame(self) -> bool:
        unspent, now = self._unspent(), self._clock()
        balance, self._last = self._seconds + unspent - self._last, unspent
        self._seconds = max(-self._MOST_OWED, min(balance, self._MOST_SAVED))
        if self._seconds < 0 and now - self._allowed_at < self._LONGEST_WAIT:
            return False
        self._allowed_at = now
        return True
