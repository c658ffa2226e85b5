"""This draws a progress bar on stderr. Without a terminal it prints a line now and then."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from labconsole import logs, text
from labconsole.exits import say

_REDRAW_SECONDS = 0.45  # drawing shares the power rail with what is measured
_LOG_SECONDS = 10.0


class Bar:
    def __init__(self, description: str) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
        from rich.table import Column

        console = Console(file=logs.users_stderr(), stderr=True, highlight=False)
        self._on_terminal = console.is_interactive
        self._display = Progress(
            BarColumn(bar_width=20),
            TaskProgressColumn(),
            TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True)),
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not self._on_terminal,
        )
        self._task = self._display.add_task(description, total=1.0)
        self._drawn_at = 0.0 if self._on_terminal else time.monotonic()
        self._display.start()

    def __call__(self, message: str, fraction: float | None = None) -> None:
        room = max(self._display.console.width - 27, 10)
        self._display.update(
            self._task, description=text.printable(message)[:room], completed=fraction
        )
        now = time.monotonic()
        if now - self._drawn_at < (_REDRAW_SECONDS if self._on_terminal else _LOG_SECONDS):
            return
        self._drawn_at = now
        if self._on_terminal:
            try:
                self._display.refresh()
            except OSError:  # The terminal has closed, and Rich would keep every later frame.
                self._on_terminal = False
        else:
            say(f"[{self._display.tasks[0].percentage:3.0f}%] {message}")

    def say(self, line: str) -> None:
        """Print a line that stays above the bar."""
        if not self._on_terminal:
            say(line)
            return
        with suppress(OSError):
            self._display.console.print(
                text.printable(line), markup=False, emoji=False, soft_wrap=True
            )

    def close(self) -> None:
        if self._on_terminal:
            with suppress(OSError):
                self._display.stop()


@contextmanager
def bar(description: str) -> Iterator[Bar]:
    """Yields a `progress(message, fraction)` callback."""
    progress = Bar(description)
    try:
        yield progress
    finally:
        progress.close()
