"""Holds the live feed and any playback, and decides which of them the panes show."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labconsole.session.events import Event
    from labconsole.tui.feeds.feed import Feed
    from labconsole.tui.feeds.live import LiveFeed
    from labconsole.tui.feeds.playback import PlaybackFeed

LiveCallback = Callable[["LiveFeed"], object]


class Feeds:
    def __init__(self) -> None:
        self.live: LiveFeed | None = None  # None until the runner has been imported
        self.playback: PlaybackFeed | None = None
        self.news: list[Event] = []  # live events that have not been reported to the user yet
        self._waiting: list[LiveCallback] = []

    @property
    def current(self) -> Feed | None:
        return self.playback or self.live

    @property
    def busy(self) -> bool:
        return self.live is not None and self.live.runner.busy

    @property
    def measuring(self) -> bool:
        return self.live is not None and self.live.measuring

    def with_live(self, callback: LiveCallback) -> None:
        """Calls back now, or as soon as there is a live feed."""
        if self.live:
            callback(self.live)
        else:
            self._waiting.append(callback)

    def go_live(self, live: LiveFeed) -> list[LiveCallback]:
        """Returns the callbacks that were waiting for it."""
        self.live = live
        waiting, self._waiting = self._waiting, []
        return waiting

    def poll(self) -> None:
        if self.live:
            self.news += self.live.poll()
        if self.playback:
            self.playback.poll()

    def take_news(self) -> list[Event]:
        news, self.news = self.news, []
        return news

    @contextmanager
    def unmeasured(self) -> Iterator[None]:
        """Wraps heavy work in a background job, so that no run is billed for it."""
        if self.live is None:
            yield
        else:
            with self.live.unmeasured():
                yield
