"""Starts, pauses, skips and cancels runs, and quits the console."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding, BindingType

from labconsole import text
from labconsole.errors import Cancelled, Undecided
from labconsole.experiment.plan.plan import Plan
from labconsole.session.enums import Status
from labconsole.tui.choose.controller import ChooseController
from labconsole.tui.controller import Controller
from labconsole.tui.dialogs.base import Question
from labconsole.tui.pages import Pages
from labconsole.tui.power.controller import MeterController
from labconsole.tui.services import Services
from labconsole.tui.sessions import markers

if TYPE_CHECKING:
    from labconsole.tui.feeds.live import LiveFeed

_NOTHING_NEW = "Nothing was added: each of these runs is queued or done. Repeats are under o."
_TO_TRY_AGAIN = frozenset((Status.CANCELLED, Status.FAILED, Status.INTERRUPTED))


class _QuitQuestion(Question):
    """Its answer is whether to stop the plan."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("l", "leave_running")]

    def buttons(self) -> list[tuple[str, str]]:
        return [("Leave it running  l", "leave_running"), *super().buttons()]

    def action_leave_running(self) -> None:
        self.answer(False)


class RunsController(Controller):
    def __init__(
        self,
        services: Services,
        pages: Pages,
        meter: MeterController,
        choosing: ChooseController,
    ) -> None:
        super().__init__(services, pages)
        self._meter, self._choosing = meter, choosing
        self.submitting = 0  # plans that are still loading
        self._queued: Plan | None = None  # the last one that was

    def can_pause(self) -> bool:
        live = self.feeds.live
        return self.in_live_lab() and (self.feeds.busy or bool(live and live.paused))

    def can_cancel(self) -> bool:
        return self.in_live_lab() and (self.feeds.busy or self.submitting > 0)

    def can_end_session(self) -> bool:
        return self.in_live_lab() and bool(self.feeds.live and self.feeds.live.path)

    def leave(self) -> None:
        if not (self.feeds.busy or self.submitting):
            self._exit()
        elif not self.prompts.is_showing(_QuitQuestion):
            message = (
                "A plan is running. Left running, it goes on without this terminal, and the next "
                "labconsole can follow it. Stopped, it keeps what has finished and can be resumed."
            )
            question = _QuitQuestion("Quit now?", message, "Stop it", "Stay")
            self.prompts.ask(question, lambda stops: self._exit() if stops else self._detach())

    def run(self) -> None:
        """During a run, only what the session does not have yet joins the queue."""
        plan, adds = self._choosing.choices.to_run(), self.feeds.busy
        if self.submitting:
            self.prompts.tell("The last choices are not queued yet. Press r again when they are.")
            return
        statuses = (
            {run.status for run in self.feeds.live.state().results} if self.feeds.live else ()
        )
        if adds and plan == self._queued and not _TO_TRY_AGAIN.intersection(statuses):
            self.prompts.tell(_NOTHING_NEW)
            return

        def ended(live: LiveFeed) -> None:
            self.submitting -= 1
            self.feeds.poll()
            if adds or not self.feeds.busy:  # no run's start will replace the loading's message
                live.activity = None

        def queued(live: LiveFeed, counts: tuple[int, int]) -> None:
            ended(live)
            self._queued, (new, wanted) = plan, counts
            if adds:
                there = f" The other {wanted - new:,} were there already." if wanted > new else ""
                added = f"Added {text.plural(new, 'run')} to the queue.{there}"
                self.prompts.tell(added if new else _NOTHING_NEW)

        def failed(live: LiveFeed, error: BaseException) -> None:
            ended(live)
            if makes_room:
                self.pages.show_sidebar(True)
                self.pages.choose.enter()
            if isinstance(error, Undecided):
                self._choosing.answer(error, self.run)
            elif not isinstance(error, Cancelled):
                self.prompts.fail(error)

        def submit(live: LiveFeed) -> None:
            live.say("Loading…")
            self.feeds.poll()
            self.pages.progress.redraw()
            work = partial(live.submit, plan, live.known_runs() if adds else ())
            self.jobs.start(work, partial(queued, live), partial(failed, live))

        self.pages.screen.app.clear_notifications()  # They were about what came before.
        # Beside the choices, a narrow screen has no room for a model's score, energy and time.
        if makes_room := self.pages.screen.has_class("-narrow") and self.pages.choose.display:
            self.pages.show_sidebar(False)
        if adds:
            self.prompts.tell("What is new joins the queue when this segment ends.")
        self.submitting += 1
        self.feeds.with_live(submit)

    def pause(self) -> None:
        if live := self.feeds.live:
            (live.runner.unpause if live.paused else live.runner.pause)()
            self.pages.progress.redraw()
            self.pages.results.redraw()

    def skip(self) -> None:
        if self.feeds.live is None:
            return
        chosen = self.pages.progress.queue.current if self.pages.progress.has_focus_within else None
        if chosen and chosen.status not in (Status.QUEUED, Status.RUNNING):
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

    def _detach(self) -> None:
        if self.feeds.live:
            self.feeds.live.runner.unpause()
        self.pages.screen.app.exit(True)

    def _exit(self) -> None:
        if self.feeds.live and (path := self.feeds.live.path):
            markers.mark_closed(path)
        self.pages.screen.app.exit()
