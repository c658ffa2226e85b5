"""The console's screen. It builds its parts, and routes keys and messages to them."""

from __future__ import annotations

from functools import partial
from inspect import isawaitable
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.reactive import Reactive
from textual.screen import Screen
from textual.widget import Widget

from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.learners import registry
from labconsole.learners.info import ModelInfo
from labconsole.session.catalogue import Listing
from labconsole.tui import keys
from labconsole.tui.bars import PlaybackBar
from labconsole.tui.choose.checklist import Checklist
from labconsole.tui.choose.pane import ChoosePane
from labconsole.tui.choose.preferences import Preferences
from labconsole.tui.commands import Controllers
from labconsole.tui.feeds.feeds import Feeds
from labconsole.tui.footer import draw_footer
from labconsole.tui.frames import POLL_SECONDS, FrameScheduler
from labconsole.tui.jobs import Call, Jobs
from labconsole.tui.keys import Command
from labconsole.tui.pages import Pages
from labconsole.tui.prompts import Prompts
from labconsole.tui.services import Services
from labconsole.tui.widgets.grid import Grid

if TYPE_CHECKING:
    from labconsole.tui.feeds.live import LiveFeed


class ConsoleScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings()
    ALLOW_IN_MAXIMIZED_VIEW = "TopLine, PlaybackBar, OutcomeLine, KeyLine"
    AUTO_FOCUS = "#datasets"
    ESCAPE_TO_MINIMIZE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-medium"), (150, "-broad"), (190, "-vast")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-low"), (32, "-middling"), (40, "-high")]  # noqa: RUF012

    # Textual's own attribute repaints the whole screen when the focus moves.
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)

    def __init__(
        self, preferences: Preferences, session: Path | None, resume: ResumeOverrides | None
    ) -> None:
        """`session` is played back, or with `resume` it is resumed."""
        super().__init__()
        self._session, self._resume = session, resume
        self._dropped_choices = preferences.dropped
        self.feeds, self.prompts = Feeds(), Prompts(self)
        self.jobs = Jobs(self.post_message, self.prompts.fail)
        services = Services(preferences, self.feeds, self.jobs, self.prompts)
        self.pages = pages = Pages(self, services)
        self.frames = FrameScheduler(services, pages, self._after_frame)
        self.controllers = Controllers(services, pages)
        self._handlers = self.controllers.handlers()

    def compose(self) -> ComposeResult:
        yield from self.pages.compose()

    def applies(self, command: Command) -> bool:
        return self._handlers[command].applies()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "command" or self.applies(Command[str(parameters[0])])

    async def action_command(self, name: str) -> None:
        """Carries out a command and draws its effect. An error becomes a dialog."""
        try:
            outcome = self._handlers[Command[name]].run()
            if isawaitable(outcome):
                await outcome
            self.frames.draw(panes=())
        except Exception as error:
            self.prompts.fail(error)

    def on_mount(self) -> None:
        self.set_interval(POLL_SECONDS, partial(self.prompts.attempt, self.frames.tick))
        self.call_after_refresh(self._start)

    def on_call(self, call: Call) -> None:
        call.stop()
        self.prompts.attempt(call.callback)
        if not self.frames.silent:
            self.frames.try_draw()

    def on_descendant_focus(self) -> None:
        draw_footer(self.pages, self.feeds, self.applies)

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self.frames.try_draw)

    def on_resize(self) -> None:
        self.call_after_refresh(self.frames.try_draw)

    def on_pages_shown(self) -> None:
        self.frames.try_draw()

    def on_checklist_ticked(self, event: Checklist.Ticked) -> None:
        self.prompts.attempt(partial(self.controllers.choosing.tick, event.field, event.name))

    def on_checklist_opened(self, event: Checklist.Opened) -> None:
        self.prompts.attempt(partial(self.controllers.choosing.open, event.field, event.name))

    def on_choose_pane_typed(self, event: ChoosePane.Typed) -> None:
        self.prompts.attempt(partial(self.controllers.choosing.add_typed, event.name))

    def on_playback_bar_sought(self, event: PlaybackBar.Sought) -> None:
        self.controllers.playback.seek_share(event.share)
        self.frames.try_draw()

    def on_grid_chosen(self, event: Grid.Chosen) -> None:
        if isinstance(event.row, Listing):
            self.controllers.playback.open(event.row.path)
        else:
            self.prompts.attempt(partial(self.controllers.results.open, event.row))

    def _after_frame(self) -> None:
        self.controllers.outcome.draw()
        draw_footer(self.pages, self.feeds, self.applies)
        self.controllers.news.announce(news := self.feeds.take_news())
        self.controllers.news.set_title()
        self.controllers.questions.follow(news)

    def _start(self) -> None:
        """Runs after the first frame, so that no heavy import delays that."""
        self.jobs.start(_import_the_rest, self._started)
        if self._session and self._resume:
            self.controllers.resuming.go_on(self._session, self._resume)
        elif self._session:
            self.controllers.playback.open(self._session)
        else:
            self.controllers.following.offer_or(self._watch)

    def _watch(self) -> None:
        self.controllers.meter.watch()
        self.feeds.with_live(lambda _: self.controllers.resuming.offer_after_crash())

    def _started(self, imported: tuple[LiveFeed, list[ModelInfo]]) -> None:
        live, models = imported
        self.pages.choose.offer_models(models)
        for callback in self.feeds.go_live(live):
            self.prompts.attempt(partial(callback, live))
        for warning in (*self._dropped_choices, *registry.plugin_warnings()):
            self.prompts.tell(warning, "warning")


def _import_the_rest() -> tuple[LiveFeed, list[ModelInfo]]:
    """Imports, in the background, what the interface's thread will need later."""
    import textual_plotext  # noqa: F401

    import labconsole.experiment.plan.plan_file
    import labconsole.tui.power.braille
    import labconsole.tui.results.run_dialog  # noqa: F401
    from labconsole.tui.feeds.live import LiveFeed

    return LiveFeed(), registry.list_models()
