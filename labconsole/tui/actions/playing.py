"""Opening a session file and moving through it."""

from __future__ import annotations

import gc
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from labconsole.errors import LabError
from labconsole.session.files import SUFFIX
from labconsole.tui.actions.viewing import Viewing
from labconsole.tui.bars import PlaybackBar
from labconsole.tui.dialogs.base import Prompt
from labconsole.tui.dialogs.files import FilePicker
from labconsole.tui.wording import clock, read_clock

if TYPE_CHECKING:
    from labconsole.tui.feeds.playback import PlaybackFeed

_SEEK_SHARE = 0.05


class Playing(Viewing):
    _live_zoom = ""

    def session_in_view(self) -> Path | None:
        if self.page == "sessions" and self.sessions:
            return self.sessions.files.current.path if self.sessions.files.current else None
        return self.feed.path if self.feed else None

    def open_session(self, path: Path) -> None:
        def load() -> PlaybackFeed:
            with self.unmeasured():
                from labconsole.tui.feeds.playback import PlaybackFeed

                # A night is a million objects, and a collection that walked them would stall a
                # key for a fifth of a second. The last session's are let go first.
                gc.unfreeze()
                try:
                    gc.collect()
                    return PlaybackFeed(path, self.jobs)
                finally:
                    gc.freeze()

        def failed(error: BaseException) -> None:
            self.top.opening = ""
            self.fail(error)

        self.top.opening = f"Opening {path.name}" + (
            " when this segment ends…" if self.measuring else "…"
        )
        self.jobs.start(load, self._play, failed)

    def leave_playback(self) -> None:
        if self.playback:
            self.playback.close()
            self.playback, self.power.zoom = None, self._live_zoom
            self.remove_class("-playback", "-no-sidebar")
        self.show_page("lab")

    def action_open_session(self) -> None:
        self.ask(FilePicker("Play back a session", (SUFFIX,)), self.open_session)

    def action_live(self) -> None:
        self.leave_playback()
        if self.live is None or self.live.moment().meter is None:
            self.watch_meter()

    def action_play(self) -> None:
        if self.playback:
            self.playback.toggle()

    def action_step(self, segments: int) -> None:
        if self.playback:
            self.playback.step(segments)

    def action_seek(self, direction: int) -> None:
        if feed := self.playback:
            feed.seek(feed.now_us + direction * _SEEK_SHARE * feed.course.end_us)

    def action_speed(self, step: int) -> None:
        if self.playback:
            self.playback.change_speed(step)

    def action_go_to(self) -> None:
        if feed := self.playback:
            hint = f"Seconds, M:SS or H:MM:SS, up to {clock(feed.course.end_us)}."
            self.ask(Prompt("Go to a time", hint, read_clock), feed.seek)

    def on_playback_bar_sought(self, event: PlaybackBar.Sought) -> None:
        if self.playback:
            self.playback.seek(event.share * self.playback.course.end_us)
            self.attempt(self.draw)

    def action_take_plan(self) -> None:
        """Where results go, and which meter and cluster are used, stay the user's own choice."""
        from labconsole.experiment.plan.plan_file import plan_from_toml

        feed, own = self.playback, self.choices.plan
        plans = [plan for plan in feed.course.plans if plan.t_us <= feed.now_us] if feed else []
        if feed is None or not plans:
            raise LabError(
                "This session has no plan at this point. Move on in it, or open another."
            )
        plan = replace(
            plan_from_toml(plans[-1].plan),
            meter=own.meter,
            session=None,
            save_models=own.save_models,
            cluster=own.cluster,
            workers=own.workers,
        )
        self.action_live()
        self.take_plan(plan, feed.path.name)

    def _play(self, feed: PlaybackFeed) -> None:
        if self.playback:
            self.playback.close()
        else:
            self._live_zoom = self.power.zoom
        self.playback, self.top.opening, self.power.zoom = feed, "", "whole session"
        self.add_class("-playback", "-no-sidebar")
        self.show_page("lab")
