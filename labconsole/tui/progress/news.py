"""Reports what a plan leaves out, failed runs and a new meter as they come.

Warnings about the measuring, such as a busy machine, only raise the count in the top line.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from labconsole.errors import LabError
from labconsole.session.enums import Status
from labconsole.tui import wording
from labconsole.tui.controller import Controller
from labconsole.tui.pages import Pages
from labconsole.tui.power.controller import MeterController
from labconsole.tui.services import Services

if TYPE_CHECKING:
    from labconsole.session import events

_MOST_TOASTS = 3
_CHARACTERS_A_SECOND = 15  # a toast stays for as long as it takes to read
_LEAST_SECONDS = 5


class NewsController(Controller):
    def __init__(self, services: Services, pages: Pages, meter: MeterController) -> None:
        super().__init__(services, pages)
        self._meter = meter
        self._said: set[Hashable] = set()
        self._followed: tuple[object, bool] = (None, False)  # with whether it was still recording

    def announce(self, news: list[events.Event]) -> None:
        if not news:
            return
        from labconsole.session import events  # too slow to import before the first frame

        warnings, failures = [], []
        for event in news:
            match event:
                case events.RecordingFailed():
                    self.prompts.fail(LabError(event.message))
                case events.MeterOpened():
                    self._meter.offer_check(event)
                case events.Warned(run_id=None) if self._is_news(event):
                    warnings.append(self._with_its_dataset(event))
                case events.RunEnded(status=Status.FAILED):
                    failures.append(event.run_id)
        if failures or any(isinstance(event, events.QueueEmptied) for event in news):
            self.pages.screen.app.bell()
        # A toast is drawn again when it goes, which may be in a measured phase.
        if self.feeds.live is None or (self.preferences.quiet and self.feeds.measuring):
            return
        self._warn(warnings)
        runs = self.feeds.live.history.runs
        for run in (runs[run_id] for run_id in failures[-_MOST_TOASTS:] if run_id in runs):
            self.prompts.tell(
                f"{wording.run_name(run.result())} failed. Enter on it shows why.", "error"
            )

    def set_title(self) -> None:
        """The terminal's title says how far the plan is, for a user in another window."""
        feed = self.feeds.current
        if feed and not feed.live:
            if self._followed == (feed, True) and not feed.recording:
                self.pages.screen.app.bell()
            if feed.recording or self._followed[0] is feed:
                self._followed = (feed, feed.recording)
            else:
                feed = self.feeds.live
        statuses = [run.status for run in feed.state().results] if feed else []
        left = sum(s in (Status.QUEUED, Status.RUNNING, Status.INTERRUPTED) for s in statuses)
        parts = [f"{len(statuses) - left} of {len(statuses)} runs" if left else "finished"]
        parts += ["paused"] if left and feed and feed.paused else []
        parts += [f"{failed} failed"] if (failed := statuses.count(Status.FAILED)) else []
        self.pages.screen.app.title = (
            f"labconsole: {', '.join(parts)}" if statuses else "labconsole"
        )

    def _warn(self, messages: list[str]) -> None:
        for message in messages[-_MOST_TOASTS:]:
            seconds = max(_LEAST_SECONDS, len(message) / _CHARACTERS_A_SECOND)
            self.prompts.tell(message, "warning", seconds)

    def _with_its_dataset(self, warning: events.Warned) -> str:
        datasets = self.feeds.live.history.datasets if self.feeds.live else {}
        about = datasets.get(warning.dataset_id or 0)
        return f"{about.dataset}: {warning.message}" if about else warning.message

    def _is_news(self, warning: events.Warned) -> bool:
        """Each is said once a session. Before there is one, the progress pane has them."""
        path = self.feeds.live and self.feeds.live.path
        key = (path, self._with_its_dataset(warning))
        is_new = path is not None and key not in self._said
        self._said.add(key)
        return is_new and warning.notice.traits.about_plan
