"""Builds the controllers, and says what each command of `keys.py` calls and when it applies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from labconsole.tui.choose.controller import ChooseController
from labconsole.tui.choose.questions import QuestionsController
from labconsole.tui.keys import Command
from labconsole.tui.pages import Pages
from labconsole.tui.power.controller import MeterController
from labconsole.tui.progress.controller import RunsController
from labconsole.tui.progress.estimate import EstimateController
from labconsole.tui.progress.news import NewsController
from labconsole.tui.results.advice import AdviceController
from labconsole.tui.results.annotating import AnnotationController
from labconsole.tui.results.controller import ResultsController
from labconsole.tui.results.deploy import DeployController
from labconsole.tui.results.export import ExportController
from labconsole.tui.results.outcome import OutcomeController
from labconsole.tui.services import Services
from labconsole.tui.sessions.following import FollowController
from labconsole.tui.sessions.playback import PlaybackController
from labconsole.tui.sessions.resume import ResumeController
from labconsole.tui.view import ViewController


@dataclass(frozen=True)
class Handler:
    run: Callable[[], object]
    applies: Callable[[], bool] = lambda: True


class Controllers:
    def __init__(self, services: Services, pages: Pages) -> None:
        self._feeds, self._pages = services.feeds, pages
        self.view = ViewController(services, pages)
        self.meter = MeterController(services, pages)
        self.choosing = ChooseController(services, pages, self.meter)
        self.playback = PlaybackController(services, pages, self.meter, self.choosing)
        self.runs = RunsController(services, pages, self.meter, self.choosing)
        self.estimating = EstimateController(services, pages, self.choosing, self.runs)
        self.resuming = ResumeController(
            services, pages, self.meter, self.playback, self.estimating
        )
        self.following = FollowController(services, pages, self.playback)
        self.news = NewsController(services, pages, self.meter)
        self.outcome = OutcomeController(services, pages)
        self.results = ResultsController(services, pages)
        self.annotating = AnnotationController(services, pages, self.playback)
        self.deploying = DeployController(services, pages)
        self.advice = AdviceController(services, pages, self.deploying)
        self.export = ExportController(services, pages, self.advice)
        self.questions = QuestionsController(
            services, pages, self.choosing, self.meter, self.advice, self.playback
        )

    def handlers(self) -> dict[Command, Handler]:
        feeds, pages, view, runs = self._feeds, self._pages, self.view, self.runs
        choosing, playback, export = self.choosing, self.playback, self.export
        in_live_lab = choosing.in_live_lab

        def in_lab() -> bool:
            return pages.in_lab

        def in_playback() -> bool:
            return pages.in_lab and feeds.playback is not None

        def has_table() -> bool:
            return pages.current != "sessions"

        def how_long() -> None:
            (self.estimating.show if in_live_lab() else self.resuming.estimate)()

        return {
            Command.QUESTION: Handler(self.questions.ask, in_live_lab),
            Command.SEARCH: Handler(choosing.search, in_live_lab),
            Command.ADD_FILE: Handler(choosing.add_file, in_live_lab),
            Command.OPTIONS: Handler(choosing.options, in_live_lab),
            Command.COMMAND_LINE: Handler(choosing.command_line, in_live_lab),
            Command.OPEN_PLAN: Handler(choosing.open_plan, in_live_lab),
            Command.SAVE_PLAN: Handler(choosing.save_plan, in_live_lab),
            Command.RUN: Handler(self.estimating.run, in_live_lab),
            Command.ESTIMATE: Handler(how_long, lambda: pages.current != "sql"),
            Command.PAUSE: Handler(runs.pause, runs.can_pause),
            Command.SKIP: Handler(runs.skip, lambda: in_live_lab() and feeds.busy),
            Command.CANCEL_ALL: Handler(runs.cancel_all, runs.can_cancel),
            Command.NEW_SESSION: Handler(runs.new_session, runs.can_end_session),
            Command.RESUME: Handler(self.resuming.resume),
            Command.RETRY: Handler(self.resuming.retry),
            Command.ADD_MODELS: Handler(self.resuming.add_models),
            Command.ADD_SEEDS: Handler(self.resuming.add_seeds),
            Command.CONTROL: Handler(self.following.control, self.following.can_control),
            Command.QUIET: Handler(view.quiet),
            Command.ZOOM_IN: Handler(partial(view.zoom, -1), in_lab),
            Command.ZOOM_OUT: Handler(partial(view.zoom, 1), in_lab),
            Command.CHANNELS: Handler(view.traces, in_lab),
            Command.CHECK_METER: Handler(self.meter.check, self.meter.can_check),
            Command.SORT: Handler(lambda: pages.results.sort_by_next(), in_lab),
            Command.REVERSE: Handler(lambda: pages.results.reverse(), in_lab),
            Command.AVERAGE: Handler(lambda: pages.results.next_grouping(), in_lab),
            Command.RANK_BY: Handler(self.results.rank_by, in_lab),
            Command.ANSWER: Handler(self.outcome.explain, self.outcome.has_answer),
            Command.WARNINGS: Handler(self.outcome.warnings),
            Command.ANNOTATE: Handler(self.annotating.ask),
            Command.EXPORT_CSV: Handler(partial(export.table, "csv"), has_table),
            Command.EXPORT_JSON: Handler(partial(export.table, "json"), has_table),
            Command.SERVING: Handler(self.results.serving),
            Command.ADVISE: Handler(self.advice.ask),
            Command.DEPLOY: Handler(self.deploying.ask),
            Command.REPORT: Handler(export.report),
            Command.FULL_REPORT: Handler(partial(export.report, full=True)),
            Command.PLAY: Handler(playback.play, in_playback),
            Command.STEP_BACK: Handler(partial(playback.step, -1), in_playback),
            Command.STEP: Handler(partial(playback.step, 1), in_playback),
            Command.REWIND: Handler(partial(playback.seek, -1), in_playback),
            Command.FORWARD: Handler(partial(playback.seek, 1), in_playback),
            Command.SLOWER: Handler(partial(playback.speed, -1), in_playback),
            Command.FASTER: Handler(partial(playback.speed, 1), in_playback),
            Command.GO_TO: Handler(playback.go_to, in_playback),
            Command.TAKE_PLAN: Handler(playback.take_plan, in_playback),
            Command.LEAVE_PLAYBACK: Handler(playback.live, in_playback),
            Command.OPEN_SESSION: Handler(playback.open_file),
            Command.RUN_QUERY: Handler(view.query, lambda: pages.current == "sql"),
            Command.SCOPE: Handler(view.scope, lambda: pages.current == "sql"),
            Command.CHOOSE_PANE: Handler(partial(view.pane, "choose"), lambda: not feeds.playback),
            Command.POWER_PANE: Handler(partial(view.pane, "power")),
            Command.PROGRESS_PANE: Handler(partial(view.pane, "progress")),
            Command.RESULTS_PANE: Handler(partial(view.pane, "results")),
            Command.LAB_PAGE: Handler(partial(pages.open, "lab")),
            Command.SQL_PAGE: Handler(partial(pages.open, "sql")),
            Command.SESSIONS_PAGE: Handler(partial(pages.open, "sessions")),
            Command.BACK: Handler(view.back),
            Command.ENLARGE: Handler(view.enlarge),
            Command.NEXT_VIEW: Handler(view.next_view, in_lab),
            Command.SIDEBAR: Handler(view.sidebar, in_live_lab),
            Command.THEME: Handler(view.theme),
            Command.PALETTE: Handler(view.palette),
            Command.HELP: Handler(view.help),
            Command.QUIT: Handler(runs.leave),
        }
