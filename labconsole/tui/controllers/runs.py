"""Starting, pausing, skipping, cancelling and resuming runs."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from labconsole import text
from labconsole.errors import Cancelled, LabError
from labconsole.tui import wording
from labconsole.tui.controllers.choosing import ChoosingController
from labconsole.tui.controllers.controller import Controller
from labconsole.tui.controllers.meter import MeterController
from labconsole.tui.controllers.playback import PlaybackController
from labconsole.tui.dialogs.base import Question
from labconsole.tui.pages import Pages
from labconsole.tui.services import Services

if TYPE_CHECKING:
    from labconsole.session.events import Event
    from labconsole.tui.feeds.live import LiveFeed

_MOST_TOASTS = 3


class _QuitQuestion(Question):
    pass


class RunsController(Controller):
    def __init__(
        self,
        services: Services,
        pages: Pages,
        meter: MeterController,
        choosing: ChoosingController,
        playback: PlaybackController,
    ) -> None:
        super().__init__(services, pages)
        self._meter, self._choosing, self._playback = meter, choosing, playback
        self.submitting = 0  # plans that are still loading

    def offers(self, command: str, parameters: tuple[object, ...]) -> bool:
        if command in ("resume", "leave"):
            return True
        live, busy = self.feeds.live, self.feeds.busy
        if self.feeds.playback or not self.pages.in_lab:
            return False
        return {
            "pause": busy or bool(live and live.paused),
            "skip": busy,
            "cancel_all": busy or self.submitting > 0,
            "new_session": bool(live and live.path),
        }.get(command, True)

    def leave(self) -> None:
        app = self.pages.screen.app
        if not (self.feeds.busy or self.submitting):
            app.exit()
        elif not self.prompts.is_showing(_QuitQuestion):
            message = "A run is going on. What has finished is kept, and the rest can be resumed."
            question = _QuitQuestion("Quit now?", message, "Quit", "Stay")
            self.prompts.ask(question, lambda _: app.exit())

    def run(self) -> None:
        plan, waits = self._choosing.choices.to_run(), self.feeds.busy
        runs = self.pages.choose.run_count

        def ended(live: LiveFeed, error: BaseException | None) -> None:
            self.submitting -= 1
            if error is not None:
                live.poll()
                live.activity = None
                if not isinstance(error, Cancelled):
                    self.prompts.fail(error)
            elif waits:
                self.prompts.tell(f"Added {text.plural(runs, 'run')} to the queue.")

        def submit(live: LiveFeed) -> None:
            live.say("Loading…")
            live.poll()
            self.pages.progress.redraw()
            self.jobs.start(partial(live.submit, plan), partial(ended, live), partial(ended, live))

        if waits:
            self.prompts.tell("The runs join the queue when this segment ends.")
        self.submitting += 1
        self.feeds.with_live(submit)

    def pause(self) -> None:
        if live := self.feeds.live:
            (live.runner.unpause if live.paused else live.runner.pause)()
            self.pages.progress.redraw()

    def skip(self) -> None:
        if self.feeds.live is None:
            return
        chosen = self.pages.progress.queue.current if self.pages.progress.has_focus_within else None
        if chosen and chosen.status not in ("queued", "running"):
            self.prompts.tell(f"That run is already {chosen.status}.")
        else:
            self.feeds.live.runner.skip(chosen.run.queued.run_id if chosen else None)

    def cancel_all(self) -> None:
        if live := self.feeds.live:
            message = (
                "The run in progress and the whole queue are cancelled. Finished runs are kept."
            )
            self.prompts.ask(
                Question("Cancel all runs?", message, "Cancel all"),
                lambda _: live.cancel_all(),
            )

    def new_session(self) -> None:
        def closed(_: None) -> None:
            self._meter.watch()
            if self._choosing.choices.plan.session:
                self._choosing.set_choices(self._choosing.choices.changed(session=None))

        if self.feeds.live:
            self.jobs.start(self.feeds.live.end_session, closed)

    def resume(self) -> None:
        path = self.pages.session_in_view()
        if path is None:
            raise LabError("There is no session to resume. Press F4 and choose one.")
        if self.feeds.busy:
            raise LabError("Runs are still going on. Let them end, or cancel them with c.")
        self.jobs.start(partial(_unfinished_models, path), partial(self._resume, path))

    def _resume(self, path: Path, models: list[str]) -> None:
        def failed(error: BaseException) -> None:
            if self.feeds.live:
                self.feeds.live.poll()
                self.feeds.live.activity = None
            self._meter.watch()
            self.prompts.fail(error)

        def resume(live: LiveFeed) -> None:
            self._playback.close()
            live.say(f"Resuming {path.name}…")
            self.jobs.start(
                partial(live.resume, path, models, self._choosing.choices.plan), failed=failed
            )

        self.prompts.once_trusted(models, path.name, partial(self.feeds.with_live, resume))

    def announce(self, news: list[Event]) -> None:
        if not news or self.feeds.live is None:
            return
        from labconsole.session import events

        warnings = [event.message for event in news if isinstance(event, events.Warned)]
        failures = [e for e in news if isinstance(e, events.RunEnded) and e.status == "failed"]
        # A toast is drawn again when it goes, which may be in a measured phase.
        if not (self.preferences.quiet and self.feeds.measuring):
            for message in warnings[-_MOST_TOASTS:]:
                self.prompts.tell(message, "warning")
            for failure in failures[-_MOST_TOASTS:]:
                if run := self.feeds.live.course.runs.get(failure.run_id):
                    self.prompts.tell(
                        f"{wording.run_name(run)} failed. Enter on it shows why.", "error"
                    )
        for event in news:
            if isinstance(event, events.RecordingFailed):
                self.prompts.fail(LabError(event.message))


def _unfinished_models(path: Path) -> list[str]:
    from labconsole.session.reader import open_sessions

    with open_sessions([path]) as sessions:
        rows = sessions.query(
            "SELECT DISTINCT model FROM queue WHERE status IN ('queued', 'running', 'interrupted')"
        ).rows
    if not rows:
        raise LabError(f"Every run of {path.name} has ended, so there is nothing to resume.")
    return [model for (model,) in rows]
