"""Opening the chosen meter, so that its trace shows before any run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from labconsole.tui.controllers.controller import Controller

if TYPE_CHECKING:
    from labconsole.tui.feeds.live import LiveFeed


class MeterController(Controller):
    def watch(self) -> None:
        self.feeds.with_live(self._open)

    def _open(self, live: LiveFeed) -> None:
        def failed(error: BaseException) -> None:
            live.meter_trouble = "no meter: press o to choose one"
            self.prompts.fail(error)

        self.jobs.start(lambda: live.watch(self.preferences.choices.plan.meter), failed=failed)
