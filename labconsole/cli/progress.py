"""This draws a progress bar on stderr. Without a terminal it prints a line now and then."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from labconsole import logs, text
from labconsole.cli.output import say_paragraphs, wrapped
from labconsole.exits import say

if TYPE_CHECKING:
    from rich.progress import Progress

_REDRAW_SECONDS = 0.45  # drawing shares the power rail with what is measured
# Without a terminal, the wait between lines doubles from the first of these to the second.
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 20.0, 1800.0


class Bar:
    def __init__(self, description: str) -> None:
        self._display = _start_display(description)
        self._drawn_at = 0.0 if self._display else time.monotonic()
        self._fraction, self._wait = 0.0, _FIRST_WAIT_SECONDS

    def __call__(self, message: str, fraction: float | None = None) -> None:
        display, now = self._display, time.monotonic()
        self._fraction = self._fraction if fraction is None else min(max(fraction, 0), 1)
        if display:
            shown = text.printable(message)[: max(display.console.width - 27, 10)]
            display.update(display.task_ids[0], description=shown, completed=self._fraction)
        if now - self._drawn_at < (_REDRAW_SECONDS if display else self._wait):
            return
        self._drawn_at = now
        if display:
            try:
                display.refresh()
            except OSError:  # The terminal has closed, and Rich would keep every later frame.
                self._display = None
        else:
            self._wait = min(2 * self._wait, _LONGEST_WAIT_SECONDS)
            say(f"[{self._fraction:.0%}] {message}")

    def say(self, line: str) -> None:
        """Print a line that stays above the bar."""
        if not (display := self._display):
            say_paragraphs(line)
            return
        with suppress(OSError):
            lines = "\n".join(wrapped(line, logs.users_stderr()))
            display.console.print(lines, markup=False, emoji=False, soft_wrap=True)

    def close(self) -> None:
        if self._display:
            with suppress(OSError):
                self._display.stop()


def _start_display(description: str) -> "Progress | None":
    stream = logs.users_stderr()
    if not (stream and stream.isatty()):
        return None
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
    from rich.table import Column

    console = Console(file=stream, highlight=False)
    if not console.is_interactive:
        return None
    display = Progress(
        BarColumn(bar_width=20),
        TaskProgressColumn(),
        TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True)),
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    display.add_task(description, total=1.0)
    display.start()
    return display


@contextmanager
def bar(description: str) -> Iterator[Bar]:
    """Yields a `progress(message, fraction)` callback."""
    progress = Bar(description)
    try:
        yield progress
    finally:
        progress.close()
