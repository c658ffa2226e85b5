"""The console's screen without its commands: the layout, the feed in view, and when to draw."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.reactive import Reactive
from textual.screen import Screen
from textual.widget import Widget

from labconsole.tui.allowance import Allowance
from labconsole.tui.bars import KeyLine, PlaybackBar, TopLine
from labconsole.tui.dialogs.base import Dialog, Failure
from labconsole.tui.jobs import Call, Jobs
from labconsole.tui.panes.choose import ChoosePane
from labconsole.tui.panes.pane import Pane
from labconsole.tui.panes.power import PowerPane
from labconsole.tui.panes.progress import ProgressPane
from labconsole.tui.panes.results import ResultsPane
from labconsole.tui.state.memory import Memory
from labconsole.tui.widgets.lines import plain

if TYPE_CHECKING:
    from labconsole.session.events import Event
    from labconsole.tui.feeds.feed import Feed
    from labconsole.tui.feeds.live import LiveFeed
    from labconsole.tui.feeds.playback import PlaybackFeed

Answer = TypeVar("Answer")
Severity = Literal["information", "warning", "error"]

_POLL_SECONDS = 0.25
# Between frames. The console shares the interpreter and the power rail with the model.
_FRAME_SECONDS, _QUIET_SECONDS = 1.0, 5.0
_MEASURING_SHARE = 0.02  # of a core


class Desk(Screen[None]):
    ALLOW_IN_MAXIMIZED_VIEW = "TopLine, PlaybackBar, KeyLine"
    AUTO_FOCUS = "#datasets"
    ESCAPE_TO_MINIMIZE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-medium"), (170, "-broad")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-low"), (40, "-high")]  # noqa: RUF012

    # Textual's own repaints the whole screen when the focus moves.
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)

    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self.memory = memory
        self.jobs = Jobs(self.post_message, self.fail)
        self.live: LiveFeed | None = None
        self.playback: PlaybackFeed | None = None
        self.page = "lab"
        self.frames = 0
        self._once_live: list[Callable[[LiveFeed], object]] = []
        self._news: list[Event] = []
        self._drawn_at = 0.0
        self._turn = 0
        self._allowance = Allowance(_MEASURING_SHARE)
        self._holding = False
        self._playback_shown: object = None

    @property
    def feed(self) -> Feed | None:
        return self.playback or self.live

    @property
    def busy(self) -> bool:
        return self.live is not None and self.live.runner.busy

    @property
    def measuring(self) -> bool:
        return self.live is not None and self.live.measuring

    def compose(self) -> ComposeResult:
        self.top, self.bar, self.key_line = TopLine(), PlaybackBar(), KeyLine()
        self.choose = ChoosePane(self.memory.choices)
        self.power, self.progress = PowerPane("power"), ProgressPane("progress")
        self.results = ResultsPane("results")
        yield self.top
        yield self.bar
        with Horizontal(id="lab"):
            yield self.choose
            yield Vertical(self.power, self.progress, self.results)
        yield self.key_line

    def on_mount(self) -> None:
        self.set_interval(_POLL_SECONDS, partial(self.attempt, self._tick))

    def on_call(self, call: Call) -> None:
        call.stop()
        self.attempt(call.callback)
        self.draw_unless_quiet()

    def on_descendant_focus(self) -> None:
        self.draw_keys()

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self.attempt, self.draw)

    def on_resize(self) -> None:
        self.call_after_refresh(self.attempt, self.draw)

    def attempt(self, callback: Callable[[], object]) -> None:
        """Whatever goes wrong becomes a dialog."""
        try:
            callback()
        except Exception as error:
            self.fail(error)

    def fail(self, error: BaseException) -> None:
        shown = (screen.error for screen in self.app.screen_stack if isinstance(screen, Failure))
        if repr(error) not in map(repr, shown):
            self.app.push_screen(Failure(error))

    def ask(self, dialog: Dialog[Answer], then: Callable[[Answer], object]) -> None:
        """`then` is called unless the dialog is cancelled."""

        def answered(answer: Any) -> None:
            if answer is not None:
                self.attempt(partial(then, answer))

        self.app.push_screen(dialog, answered)

    def tell(self, message: str, severity: Severity = "information") -> None:
        self.notify(plain(message), severity=severity, markup=False)

    def with_live(self, use: Callable[[LiveFeed], object]) -> None:
        """At once, or when the runner has been imported."""
        if self.live:
            use(self.live)
        else:
            self._once_live.append(use)

    def go_live(self, live: LiveFeed) -> None:
        self.live = live
        while self._once_live:
            self.attempt(partial(self._once_live.pop(0), live))

    @contextmanager
    def unmeasured(self) -> Iterator[None]:
        """For heavy work in a job: no run is billed for it."""
        if self.live is None:
            yield
        else:
            with self.live.unmeasured():
                yield

    def draw(self, panes: Sequence[Pane] | None = None) -> None:
        """The bars, and these panes or else all. Each repaints only what has changed."""
        if not self.is_active:
            return
        self.frames += 1
        if panes is None or self.playback:
            panes, self._drawn_at = (self.power, self.progress, self.results), time.monotonic()
        self._poll()
        feed = self.feed
        moment = feed.moment() if feed else None
        recording = self.playback.recording if self.playback else True
        flags = {"quiet": self.memory.quiet, "live runs go on": self.playback and self.busy}
        self.top.draw(feed, moment, recording, [flag for flag, on in flags.items() if on])
        if self.playback:
            self.bar.draw(self.playback)
        if feed and moment and self.page == "lab":
            for pane in panes:
                pane.show(feed, moment)
        self.draw_keys()
        news, self._news = self._news, []
        self.announce(news)

    def draw_unless_quiet(self) -> None:
        if not (self.memory.quiet and self.measuring):
            self.attempt(self.draw)

    def draw_keys(self) -> None:
        """The footer. The screen that has the commands fills it."""

    def announce(self, news: list[Event]) -> None:
        """Tells of failures, warnings and the end of the queue."""

    def _poll(self) -> None:
        if self.live:
            self._news += self.live.poll()
        if self.playback:
            self.playback.poll()

    def _tick(self) -> None:
        self._poll()
        waited = time.monotonic() - self._drawn_at + _POLL_SECONDS / 2
        if self.memory.quiet and self.measuring:
            if waited > _QUIET_SECONDS and not self._holding and self.is_active:
                self._holding = True
                self.jobs.start(self._draw_between_segments)
        elif self.measuring:
            self._draw_sparingly()
        elif self.playback:
            shown = (self.playback.now_us, self.playback.playing, self.playback.revision)
            if shown != self._playback_shown or self._news:
                self._playback_shown = shown
                self.draw()
        elif waited > _FRAME_SECONDS or self._news:
            self.draw()

    def _draw_sparingly(self) -> None:
        """A pane at a time, so that a key never waits for a whole frame."""
        if self._allowance.grants():
            self._turn = (self._turn + 1) % round(_FRAME_SECONDS / _POLL_SECONDS)
            panes = (self.power, self.progress, self.results)[self._turn : self._turn + 1]
            if self._turn == 0 or (panes and not self.playback):
                self.draw(panes)

    def _draw_between_segments(self) -> None:
        """Quiet mode holds the runs until its frame has reached the terminal."""
        painted = threading.Event()

        def draw() -> None:
            self.attempt(self.draw)
            self.call_after_refresh(self.set_timer, 0.05, painted.set)

        try:
            with self.unmeasured():
                self.post_message(Call(draw))
                painted.wait(2.0)
        finally:
            self._holding = False
