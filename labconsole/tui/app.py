"""Defines the Textual application, and the function that runs it."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.command import DiscoveryHit, Hit, Hits, Provider

from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.supervisor import supervised
from labconsole.tui import terminal, theme
from labconsole.tui.choose.preferences import Preferences
from labconsole.tui.jobs import Call
from labconsole.tui.keys import Command
from labconsole.tui.screen import ConsoleScreen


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


class ConsoleApp(App[None]):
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
    app = ConsoleApp(session, preferences, resume)
    with terminal.TerminalGuard(
        app.close_feeds, partial(app.main.post_message, Call(app.exit))
    ) as guard:
        try:
            app.run()
        finally:
            ended = app.close_feeds() and app.main.jobs.wait(0.5)
    status = guard.status or app.return_code or 0
    if app.main.feeds.live and (path := app.main.feeds.live.path):
        terminal.say(f"Recorded to {path}")
    if not ended:
        supervised.announce(exit_status=status)
        os._exit(status)  # a thread cannot be killed, and waiting for it would hang the shell
    return status
