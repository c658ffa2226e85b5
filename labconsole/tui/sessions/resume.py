"""Resumes a session: after a crash or a quit, with its failed runs, or with more runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from labconsole import text
from labconsole.errors import LabError
from labconsole.experiment.plan.options import OPTIONS, changed_options
from labconsole.experiment.resume.overrides import FOR_ADDED_MODELS, ResumeOverrides
from labconsole.session.enums import Status
from labconsole.tui.controller import Controller
from labconsole.tui.dialogs.base import Prompt, Question
from labconsole.tui.pages import Pages
from labconsole.tui.power.controller import MeterController
from labconsole.tui.progress.estimate import EstimateController
from labconsole.tui.services import Services
from labconsole.tui.sessions import markers
from labconsole.tui.sessions.playback import PlaybackController

if TYPE_CHECKING:
    from labconsole.tui.feeds.live import LiveFeed

_UNFINISHED = (Status.QUEUED, Status.RUNNING, Status.INTERRUPTED)
_MOST_CAUSES = 3


@dataclass(frozen=True)
class _Backlog:
    """Lists the runs of a session, with how far each has come."""

    path: Path
    live: bool  # some process is recording it
    runs: list[tuple[str, str, str, str | None]]  # status, model, variant and error
    functions: tuple[str, ...]  # that its runs are scored by

    def models(self, *statuses: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(run[1] for run in self.runs if run[0] in statuses))

    def count(self, *statuses: str) -> int:
        return sum(run[0] in statuses for run in self.runs)


class ResumeController(Controller):
    def __init__(
        self,
        services: Services,
        pages: Pages,
        meter: MeterController,
        playback: PlaybackController,
        estimating: EstimateController,
    ) -> None:
        super().__init__(services, pages)
        self._meter, self._playback, self._estimating = meter, playback, estimating

    def resume(self) -> None:
        self._with_backlog(self._resume)

    def estimate(self) -> None:
        self._with_backlog(partial(self._resume, estimate=True))

    def retry(self) -> None:
        self._with_backlog(partial(self._resume, retry_failed=True))

    def add_models(self) -> None:
        plan = self.preferences.choices.to_run()

        def ask(backlog: _Backlog) -> None:
            options = {k: v for k, v in changed_options(plan).items() if k in FOR_ADDED_MODELS}
            models = tuple(dict.fromkeys((*plan.models, *backlog.models(*_UNFINISHED))))
            overrides = replace(self._overrides(models), added=options, metrics=backlog.functions)
            message = (
                f"Ticked: {', '.join(plan.models)}.\n\nThose that {backlog.path.name} lacks run "
                "on its datasets, with its seeds and rules. Its unfinished runs go on too."
            )
            self.prompts.ask(
                Question("Add the ticked models?", message, "Add them"),
                lambda _: self._once_agreed(backlog.path, overrides),
            )

        self._with_backlog(ask)

    def add_seeds(self) -> None:
        def ask(backlog: _Backlog) -> None:
            models = backlog.models(*set(Status) - {Status.CANCELLED})
            overrides = replace(self._overrides(models), metrics=backlog.functions)
            hint = f"Such as 1,2,3. Each variant of {backlog.path.name} runs with those it lacks."
            self.prompts.ask(
                Prompt("Add seeds", hint, _read_seeds),
                lambda seeds: self._once_agreed(backlog.path, replace(overrides, seeds=seeds)),
            )

        self._with_backlog(ask)

    def offer_after_crash(self) -> None:
        """Offers, once, to resume the latest session that no console closed."""
        if sessions := markers.left_open():

            def find() -> _Backlog | None:
                with self.feeds.unmeasured():
                    return _latest_cut_short(sessions)

            self.jobs.start(find, self._offer)

    def go_on(self, path: Path, overrides: ResumeOverrides) -> None:
        """Resumes without a question, for overrides that the user has agreed to."""

        def failed(live: LiveFeed, error: BaseException) -> None:
            live.poll()
            live.activity = None
            self._meter.watch()
            self.prompts.fail(error)

        def resumed(live: LiveFeed, any_runs: bool) -> None:
            if not any_runs:
                live.poll()
                live.activity = None
                self._meter.watch()
                self.prompts.tell(f"{path.name} has no run left to do.")
                self._playback.open(path)

        def start(live: LiveFeed) -> None:
            self._playback.close()
            live.say(f"Resuming {path.name}…")
            work = partial(live.resume, path, overrides)
            self.jobs.start(work, partial(resumed, live), partial(failed, live))

        self.feeds.with_live(start)

    def _with_backlog(self, use: Callable[[_Backlog], object]) -> None:
        path = self.session_in_view("resume")
        if self.feeds.busy:
            raise LabError("Runs are still going on. Let them end, or cancel them with c.")
        self.jobs.start(partial(_read_backlog, path), use)

    def _resume(
        self, backlog: _Backlog, *, retry_failed: bool = False, estimate: bool = False
    ) -> None:
        name, failed = backlog.path.name, backlog.count(Status.FAILED)
        if retry_failed and not failed:
            raise LabError(f"No run of {name} has failed. R resumes those that are unfinished.")
        models = backlog.models(*_UNFINISHED, *([Status.FAILED] if retry_failed else []))
        if not models:
            raise LabError(
                f"Every run of {name} has ended, so there is nothing to resume."
                + (" F tries the failed ones again." if failed else "")
            )
        overrides = replace(
            self._overrides(models), retry_failed=retry_failed, metrics=backlog.functions
        )
        self._once_agreed(backlog.path, overrides, estimate=estimate)

    def _overrides(self, models: tuple[str, ...]) -> ResumeOverrides:
        """Ports, addresses and folders come from the user's choices, never from the file."""
        current = self.preferences.choices.plan
        return ResumeOverrides(
            meter=current.meter if ":" in current.meter.spec else None,
            models=models,
            save_models=current.save_models,
            save_predictions=current.save_predictions,
            cluster=current.cluster,
            meter_options={"also": current.meter.also} if current.meter.also else {},
            timeout=current.timeout,
            secrets=current.settings,
        )

    def _once_agreed(
        self, path: Path, overrides: ResumeOverrides, *, estimate: bool = False
    ) -> None:
        def go_on() -> None:
            current = self._overrides(overrides.models)  # the user may just have refused an address
            agreed = replace(overrides, meter=current.meter, meter_options=current.meter_options)
            if estimate:
                self._estimating.show_resume(path, agreed, partial(self.go_on, path, agreed))
            else:
                self.go_on(path, agreed)

        choices = self.preferences.choices
        unknown = {*overrides.models, *overrides.metrics} - {*choices.models, choices.plan.metric}
        self.prompts.once_trusted(
            sorted(unknown), path.name, partial(self._meter.once_addresses_given, go_on)
        )

    def _offer(self, backlog: _Backlog | None) -> None:
        if backlog is None:
            return
        lines = [f"{backlog.path} has {text.plural(backlog.count(*_UNFINISHED), 'run')} left."]
        if self._user_went_on():
            self.prompts.tell(f"{lines[0]} R on the sessions page (F4) resumes it.")
            return
        causes = {
            f"{variant} {'failed' if status == Status.FAILED else 'was cut short'}. {error}": None
            for status, _, variant, error in backlog.runs
            if error
        }
        lines += list(causes)[:_MOST_CAUSES]
        if backlog.count(Status.FAILED):
            lines.append("Failed runs are left out. F tries them again.")
        question = Question("Resume the last session?", "\n\n".join(lines), "Resume", "Not now")
        self.prompts.ask(question, lambda _: self._resume(backlog))

    def _user_went_on(self) -> bool:
        """Returns whether a plan is loading or has started, or the user has opened a dialog."""
        live = self.feeds.live
        in_dialog = not self.pages.screen.is_active and not self.prompts.is_showing(Question)
        return in_dialog or bool(live and (live.path or live.activity))


def _read_seeds(typed: str) -> tuple[int, ...]:
    if not typed.strip():
        raise LabError("Give one seed or more, such as 1,2,3.")
    return tuple(OPTIONS["seeds"].from_text(typed))


def _read_backlog(path: Path) -> _Backlog:
    from labconsole.session.reading.reader import open_sessions

    with open_sessions([path]) as sessions:
        runs = sessions.query(
            "SELECT status, model, variant, error FROM queue ORDER BY status = 'failed', run_id"
        ).rows
        functions = sessions.query("SELECT DISTINCT metric FROM queue WHERE metric LIKE '%:%'").rows
        return _Backlog(path, sessions.file().live, runs, tuple(name for (name,) in functions))


def _latest_cut_short(sessions: list[Path]) -> _Backlog | None:
    for path in sessions:
        try:
            backlog = _read_backlog(path)
        except LabError:  # it was moved or deleted since
            markers.mark_closed(path)
            continue
        if not backlog.live:
            markers.mark_closed(path)
            if backlog.count(*_UNFINISHED):
                return backlog
    return None
