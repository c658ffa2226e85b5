"""Starting, pausing, skipping, cancelling and resuming runs."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from labconsole import text
from labconsole.errors import Cancelled, LabError
from labconsole.tui import wording
from labconsole.tui.actions.playing import Playing
from labconsole.tui.dialogs.base import Question

if TYPE_CHECKING:
    from labconsole.session.events import Event
    from labconsole.tui.feeds.live import LiveFeed

_MOST_TOASTS = 3


class Running(Playing):
    submitting = 0

    def action_run(self) -> None:
        plans, runs, waits = self.choices.plans(), self.choices.runs, self.busy

        def ended(live: LiveFeed, error: BaseException | None) -> None:
            self.submitting -= 1
            if error is not None:
                live.poll()
                live.activity = None
                if not isinstance(error, Cancelled):
                    self.fail(error)
            elif waits:
                self.tell(f"Added {text.plural(runs, 'run')} to the queue.")

        def submit(live: LiveFeed) -> None:
            live.say("Loading…")
            self.draw([self.progress])
            self.jobs.start(partial(live.submit, plans), partial(ended, live), partial(ended, live))

        if waits:
            self.tell("The runs join the queue when this segment ends.")
        self.submitting += 1
        self.with_live(submit)

    def action_pause(self) -> None:
        if self.live:
            (self.live.runner.unpause if self.live.paused else self.live.runner.pause)()
            self.progress.redraw()

    def action_skip(self) -> None:
        if self.live is None:
            return
        chosen = self.progress.queue.current if self.progress.has_focus_within else None
        if chosen and chosen.status not in ("queued", "running"):
            self.tell(f"That run is already {chosen.status}.")
        else:
            self.live.runner.skip(chosen.run.queued.run_id if chosen else None)

    def action_cancel_all(self) -> None:
        if live := self.live:
            message = (
                "The run in progress and the whole queue are cancelled. Finished runs are kept."
            )
            self.ask(
                Question("Cancel all runs?", message, "Cancel all"),
                lambda _: live.cancel_all(),
            )

    def action_new_session(self) -> None:
        def closed(_: None) -> None:
            self.watch_meter()
            if self.choices.plan.session:
                self.set_choices(self.choices.changed(session=None))

        if self.live:
            self.jobs.start(self.live.end_session, closed)

    def action_quiet(self) -> None:
        self.memory.quiet = not self.memory.quiet
        self.memory.save()

    def action_resume(self) -> None:
        path = self.session_in_view()
        if path is None:
            raise LabError("There is no session to resume. Press F4 and choose one.")
        if self.busy:
            raise LabError("Runs are still going on. Let them end, or cancel them with c.")
        self.jobs.start(partial(_unfinished_models, path), partial(self._resume, path))

    def _resume(self, path: Path, models: list[str]) -> None:
        def failed(error: BaseException) -> None:
            if self.live:
                self.live.poll()
                self.live.activity = None
            self.watch_meter()
            self.fail(error)

        def resume(live: LiveFeed) -> None:
            self.leave_playback()
            live.say(f"Resuming {path.name}…")
            self.jobs.start(partial(live.resume, path, models, self.choices.plan), failed=failed)

        self.once_trusted(models, path.name, partial(self.with_live, resume))

    def announce(self, news: list[Event]) -> None:
        if not news or self.live is None:
            return
        from labconsole.session import events

        warnings = [event.message for event in news if isinstance(event, events.Warned)]
        failures = [e for e in news if isinstance(e, events.RunEnded) and e.status == "failed"]
        # A toast is drawn again when it goes, which may be in a measured phase.
        if not (self.memory.quiet and self.measuring):
            for message in warnings[-_MOST_TOASTS:]:
                self.tell(message, "warning")
            for failure in failures[-_MOST_TOASTS:]:
                if run := self.live.course.runs.get(failure.run_id):
                    self.tell(f"{wording.run_name(run)} failed. Enter on it shows why.", "error")
        for event in news:
            if isinstance(event, events.RecordingFailed):
                self.fail(LabError(event.message))


def _unfinished_models(path: Path) -> list[str]:
    from labconsole.session.reader import open_sessions

    with open_sessions([path]) as sessions:
        rows = sessions.query(
            "SELECT DISTINCT model FROM queue WHERE status IN ('queued', 'running', 'interrupted')"
        ).rows
    if not rows:
        raise LabError(f"Every run of {path.name} has ended, so there is nothing to resume.")
    return [model for (model,) in rows]
