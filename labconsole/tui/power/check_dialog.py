"""Shows the progress of a meter's check, and then its findings."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from labconsole.tui.dialogs.base import Dialog, Prose, progress_lines
from labconsole.tui.widgets.lines import Span
from labconsole.tui.widgets.still import StillButton

if TYPE_CHECKING:
    from labconsole.power.check.report import CheckReport

_TONES = {"passed": "good", "doubtful": "warn", "failed": "bad"}


class MeterCheckDialog(Dialog[dict[str, str]]):
    """Answers with the proposed channel roles, if the user takes them. Closing it cancels."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("u", "use_roles")]
    BUTTONS = (("Use these roles  u", "use_roles"), *Dialog.BUTTONS)

    def __init__(self) -> None:
        super().__init__("Checking the meter", "-check")
        self.prose = Prose([Span("Opening the meter…", "muted")])
        self.closed = False
        self._roles: dict[str, str] | None = None

    def body(self) -> ComposeResult:
        yield VerticalScroll(self.prose, classes="text")

    def on_mount(self) -> None:
        self.query(StillButton).first().display = False

    def on_unmount(self) -> None:
        self.closed = True

    def show_progress(self, share: float, step: str) -> None:
        if not self.closed:
            self.prose.show(*progress_lines(step, share))

    def show_report(self, report: CheckReport) -> None:
        verdict = report.outcome.verdict
        self.prose.show(
            [Span(verdict.capitalize(), f"bold {_TONES[verdict]}")],
            *([Span(line)] for line in report.lines()),
        )
        if report.outcome.proposed_roles:
            self._roles = report.roles
            self.query(StillButton).first().display = True

    def action_use_roles(self) -> None:
        if self._roles is not None:
            self.answer(self._roles)
