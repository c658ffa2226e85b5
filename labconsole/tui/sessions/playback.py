"""Opens a session file and moves through it."""

from __future__ import annotations

import gc
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from labconsole.errors import LabError
from labconsole.session.files import SUFFIX
from labconsole.tui.choose.controller import ChooseController
from labconsole.tui.controller import Controller
from labconsole.tui.dialogs.base import Prompt
from labconsole.tui.dialogs.files import FilePicker
from labconsole.tui.pages import Pages
from labconsole.tui.power.controller import MeterController
from labconsole.tui.services import Services
from labconsole.tui.wording import clock, read_clock

if TYPE_CHECKING:
    from labconsole.tui.feeds.playback import PlaybackFeed

_SEEK_SHARE = 0.05


class PlaybackController(Controller):
    def __init__(
        self, services: Services, pages: Pages, meter: MeterController, choosing: ChooseController
    ) -> None:
        super().__init__(services, pages)
        self._meter, self._choosing = meter, choosing
        self._live_zoom = ""  # restored on leaving playback

    def open(self, path: Path) -> None:
        def load() -> PlaybackFeed:
            with self.feeds.unmeasured():
                from labconsole.tui.feeds.playback import PlaybackFeed

                # A 12-hour session is a million objects, and garbage collection over them delays
                # a key by 0.2 s. So they are frozen, once the last session's have been freed.
                gc.unfreeze()
                try:
                    gc.collect()
                    return PlaybackFeed(path, self.jobs)
                finally:
                    gc.freeze()

        def failed(error: BaseException) -> None:
            self.pages.top.opening = ""
            self.prompts.fail(error)

        self.pages.top.opening = self.once_unmeasured(f"Opening {path.name}")
        self.jobs.start(load, self._play, failed)

    def close(self) -> None:
        if self.feeds.playback:
            self.feeds.playback.close()
            self.feeds.playback, self.pages.power.zoom = None, self._live_zoom
            self.pages.screen.remove_class("-playback", "-no-sidebar")
        self.pages.show("lab")

    def open_file(self) -> None:
        self.prompts.ask(FilePicker("Play back a session", (SUFFIX,)), self.open)

    def live(self) -> None:
        self.close()
        if self.feeds.live is None or self.feeds.live.state().meter is None:
            self._meter.watch()

    def play(self) -> None:
        if self.feeds.playback:
            self.feeds.playback.toggle()

    def step(self, segments: int) -> None:
        if self.feeds.playback:
            self.feeds.playback.step(segments)

    def seek(self, direction: int) -> None:
        if feed := self.feeds.playback:
            feed.seek(feed.now_us + direction * _SEEK_SHARE * feed.history.end_us)

    def speed(self, step: int) -> None:
        if self.feeds.playback:
            self.feeds.playback.change_speed(step)

    def go_to(self) -> None:
        if feed := self.feeds.playback:
            hint = f"Seconds, M:SS or H:MM:SS, up to {clock(feed.history.end_us)}."
            self.prompts.ask(Prompt("Go to a time", hint, read_clock), feed.seek)

    def seek_share(self, share: float) -> None:
        if feed := self.feeds.playback:
            feed.seek(share * feed.history.end_us)

    def take_plan(self) -> None:
        """Where results go, and which meter and cluster are used, stay the user's own choice."""
        from labconsole.experiment.plan.plan_file import plan_from_toml

        feed, current = self.feeds.playback, self.preferences.choices.plan
        plans = [plan for plan in feed.history.plans if plan.t_us <= feed.now_us] if feed else []
        if feed is None or not plans:
            raise LabError(
                "This session has no plan at this point. Move on in it, or open another."
            )
        plan = replace(
            plan_from_toml(plans[-1].plan),
            meter=current.meter,
            session=None,
            save_models=current.save_models,
            save_predictions=current.save_predictions,
            cluster=current.cluster,
            workers=current.workers,
        )
        self.live()
        self._choosing.take_plan(plan, feed.path.name)

    def _play(self, feed: PlaybackFeed) -> None:
        if self.feeds.playback:
            self.feeds.playback.close()
        else:
            self._live_zoom = self.pages.power.zoom
        self.feeds.playback, self.pages.top.opening, self.pages.power.zoom = (
            feed,
            "",
            "whole session",
        )
        self.pages.screen.add_class("-playback", "-no-sidebar")
        self.pages.show("lab")
