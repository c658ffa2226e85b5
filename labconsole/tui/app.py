"""Defines the Textual application, and the function that runs it."""

import gc
import os
import signal
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.command import DiscoveryHit, Hit, Hits, Provider

from labconsole.exits import Signalled, on_signals, stop
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.supervisor import supervised
from labconsole.experiment.supervisor.foreground import leave_terminal
from labconsole.text import printable
from labconsole.tui import terminal, theme
from labconsole.tui.choose.preferences import Preferences
from labconsole.tui.jobs import Call
from labconsole.tui.keys import Command
from labconsole.tui.screen import ConsoleScreen

if TYPE_CHECKING:
    from labconsole.tui.feeds.live import LiveFeed


class PaletteCommands(Provider):
    """The palette offers what applies now."""

    def _offered(self) -> Iterator[tuple[str, Any, str]]:
        console = self.screen
        if isinstance(console, ConsoleScreen):
            for command in Command:
                if command is not Command.PALETTE and console.applies(command):
                    run = partial(console.action_command, command.name)
                    yield (
                        f"{command.group}: {command.label}",
                        run,
                        f"{command.about} ({command.key})",
                    )

    async def discover(self) -> Hits:
        for name, run, about in self._offered():
            yield DiscoveryHit(name, run, help=about)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for name, run, about in self._offered():
            if score := matcher.match(name) or 0.01 * (query.casefold() in about.casefold()):
                yield Hit(score, matcher.highlight(name), run, help=about)


class ConsoleApp(App[bool]):
    """It exits with True if the user leaves the plan running."""

    TITLE = "labconsole"
    CSS_PATH = ["styles/console.tcss", "styles/dialogs.tcss"]  # noqa: RUF012
    COMMANDS = {PaletteCommands}  # noqa: RUF012
    ENABLE_COMMAND_PALETTE = False  # the screen opens it, so that no dialog does
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+q", "quit", priority=True),
        Binding("ctrl+c", "quit"),
    ]

    def __init__(
        self,
        session: Path | None = None,
        preferences: Preferences | None = None,
        resume: ResumeOverrides | None = None,
    ) -> None:
        super().__init__()
        self.animation_level = "none"
        preferences = preferences or Preferences.load()
        for offered in theme.THEMES.values():
            self.register_theme(offered)
        self.theme = theme.THEMES.get(preferences.theme, theme.DARK).name
        self.main = ConsoleScreen(preferences, session, resume)

    def get_default_screen(self) -> ConsoleScreen:
        return self.main

    def on_mount(self) -> None:
        terminal.use_real_streams()
        terminal.redraw_only_if_open()
        self.call_after_refresh(gc.enable)

    def watch_title(self, title: str) -> None:
        """Textual keeps a title for its own header, and does not give it to the terminal."""
        if self._driver and not self.is_headless:
            self._driver.write(f"\x1b]2;{printable(title)}\x07")

    async def action_quit(self) -> None:
        self.main.controllers.runs.leave()

    def close_feeds(self) -> bool:
        """Flushes the recording and idles the meter, from any thread. False means a stuck fit."""
        live = self.main.feeds.live
        return live is None or live.close()


def run_console(
    session: Path | None = None,
    preferences: Preferences | None = None,
    resume: ResumeOverrides | None = None,
) -> int:
    """Opens the console, and returns the exit status. `session` is played back, or resumed."""
    if session and resume and not os.isatty(0):  # A run crashed after the console had closed.
        from labconsole.tui.feeds.live import LiveFeed

        gc.enable()
        restarted = LiveFeed()
        return _go_on_headless(restarted, partial(restarted.resume, session, resume))
    app = ConsoleApp(session, preferences, resume)
    leave = partial(app.main.post_message, Call(app.exit))
    with terminal.TerminalGuard(app.close_feeds, leave) as guard:
        try:
            left_running = app.run()
        except BaseException:
            app.close_feeds()
            raise
        terminal.forget_job_control()
        live, lost = app.main.feeds.live, guard.lost or not os.isatty(0)
        goes_on = (left_running or lost) and not guard.status and live and live.has_work
        ended = goes_on or (app.close_feeds() and app.main.jobs.wait(0.5))
    if live and goes_on:
        where = f" in {live.path}" if live.path else ""
        terminal.say(f"The plan goes on{where}. `labconsole` follows, pauses or stops it.")
        return _go_on_headless(live)
    if live and live.path:
        terminal.say(f"Recorded to {live.path}")
    status = 128 + signal.SIGHUP if lost else guard.status or app.return_code or 0
    return _exit_status(status, ended=bool(ended))


def _go_on_headless(live: "LiveFeed", start: Callable[[], object] = lambda: None) -> int:
    status = 0
    with on_signals(stop):
        try:
            leave_terminal()
            supervised.announce(headless=True)
            start()
            live.finish_unwatched()
        except Signalled as signalled:
            status = signalled.status
        finally:
            ended = live.close()
    return _exit_status(status, ended=ended)


def _exit_status(status: int, *, ended: bool) -> int:
    if not ended:
        supervised.announce(exit_status=status)
        os._exit(status)  # a thread cannot be killed, and waiting for it would hang the shell
    return status
