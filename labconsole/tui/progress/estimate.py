"""Shows how long the choices or a resume would take, and offers to start them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from labconsole import text
from labconsole.data.sources.names import expand, resolve
from labconsole.errors import Cancelled, Undecided
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.progress import Progress
from labconsole.tui.choose.controller import ChooseController
from labconsole.tui.controller import Controller
from labconsole.tui.dialogs.base import Dialog, Prose, progress_lines
from labconsole.tui.jobs import Call
from labconsole.tui.pages import Pages
from labconsole.tui.progress.controller import RunsController
from labconsole.tui.services import Services
from labconsole.tui.widgets.lines import Span

if TYPE_CHECKING:
    from labconsole.experiment.estimate.estimating import TimeEstimate
    from labconsole.tui.feeds.live import LiveFeed

    _Estimator = Callable[[Progress, str | None], TimeEstimate]  # it takes the meter's source


class EstimateDialog(Dialog[bool]):
    """It answers True to start the runs. Closing it cancels the estimate."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("r", "start")]
    BUTTONS = (("Start  r", "start"), *Dialog.BUTTONS)

    def __init__(self, status: str) -> None:
        super().__init__("How long would it take?", "-check")
        self.prose = Prose([Span(status, "muted")])
        self.closed = False
        self.estimate: TimeEstimate | None = None

    def body(self) -> ComposeResult:
        yield VerticalScroll(self.prose, classes="text")

    def on_unmount(self) -> None:
        self.closed = True

    def show_progress(self, step: str, share: float) -> None:
        if not (self.closed or self.estimate):
            self.prose.show(*progress_lines(step, share))

    def show_estimate(self, estimate: TimeEstimate) -> None:
        self.estimate, (total, *parts) = estimate, estimate.lines()
        if not self.closed:
            self.prose.show([Span(total, "bold")], *([Span(part)] for part in parts))

    def action_start(self) -> None:
        self.answer(True)


class EstimateController(Controller):
    def __init__(
        self, services: Services, pages: Pages, choosing: ChooseController, runs: RunsController
    ) -> None:
        super().__init__(services, pages)
        self._choosing, self._runs = choosing, runs
        self._working = False
        self._next: Callable[[], object] | None = None

    def run(self) -> None:
        self._once_stopped(self._runs.run)

    def show(self) -> None:
        self._show(partial(_estimate_of, self._choosing.choices.to_run()), self._runs.run)

    def show_resume(
        self, path: Path, overrides: ResumeOverrides, start: Callable[[], None]
    ) -> None:
        self._show(partial(_estimate_of_resume, path, overrides), start)

    def _show(self, estimator: _Estimator, start: Callable[[], None]) -> None:
        self._once_stopped(lambda: self.feeds.with_live(partial(self._estimate, estimator, start)))

    def _once_stopped(self, then: Callable[[], object]) -> None:
        """A cancelled estimate holds this process's place among the measurements until it stops."""
        if self._working:
            self._next = then
        else:
            then()

    def _estimate(self, estimator: _Estimator, start: Callable[[], None], live: LiveFeed) -> None:
        meter = live.state().meter
        if self._runs.submitting or (live.activity and live.activity.in_line):
            self.prompts.tell("The last choices are not queued yet. Press h again when they are.")
            return
        dialog, shown = EstimateDialog(self.once_unmeasured("Timing the models")), ""

        def progress(step: str, share: float | None) -> None:
            nonlocal shown
            if dialog.closed:
                raise Cancelled
            if step != shown:
                shown = step
                self.pages.screen.post_message(
                    Call(partial(dialog.show_progress, step, share or 0.0))
                )

        def work() -> TimeEstimate:
            with live.unmeasured():
                return estimator(progress, meter.source if meter else None)

        def stopped() -> None:
            then, self._working, self._next = self._next, False, None
            if then:
                self.prompts.attempt(then)

        def done(estimate: TimeEstimate) -> None:
            dialog.show_estimate(estimate)
            stopped()

        def failed(error: BaseException) -> None:
            if not dialog.closed:
                dialog.answer(None)
                if isinstance(error, Undecided):
                    self._choosing.answer(error, self.show)
                else:
                    self.prompts.fail(error)
            stopped()

        self._working = True
        self.prompts.ask(dialog, lambda _: self._once_stopped(start))
        self.jobs.start(work, done, failed)


def _estimate_of_resume(
    path: Path, overrides: ResumeOverrides, progress: Progress, source: str | None
) -> TimeEstimate:
    from labconsole.experiment.estimate.estimating import estimate
    from labconsole.experiment.resume.remaining import remainder_of

    left = remainder_of(path, overrides, progress, dry_run=True)
    jobs = [*left.jobs, *(replace(job, first_segment=0) for job in left.disturbed)]
    return estimate(jobs, progress, source=source, finished=left.imprecise)


def _estimate_of(plan: Plan, progress: Progress, source: str | None) -> TimeEstimate:
    """Nothing is downloaded for an estimate."""
    from labconsole.data.sources.openml_cache import is_cached
    from labconsole.experiment.estimate.estimating import Duration, TimeEstimate, estimate
    from labconsole.experiment.plan.loading import for_chosen_datasets
    from labconsole.experiment.runner.preparing import prepare

    names = expand(plan.datasets)
    absent = [name for name in names if (task := resolve(name).task_id) and not is_cached(task)]
    result = TimeEstimate()
    if here := tuple(name for name in names if name not in absent):
        jobs = prepare(for_chosen_datasets(replace(plan, datasets=here)), progress).jobs
        result = estimate(jobs, progress, source=source)
    if absent:
        what = absent[0] if len(absent) == 1 else text.plural(len(absent), "dataset")
        result.extras[what] = Duration(unknown=("not downloaded yet",))
    return result
