"""Reading the results: sorting, averaging, warnings, and one run in full."""

from labconsole.tui.controllers.controller import Controller
from labconsole.tui.dialogs.base import MessageDialog
from labconsole.tui.dialogs.run import RunDialog, RunsDialog, warning_lines
from labconsole.tui.state.runs import Result
from labconsole.tui.state.standings import ResultRow
from labconsole.tui.widgets.lines import Span


class ResultsController(Controller):
    def offers(self, command: str, parameters: tuple[object, ...]) -> bool:
        return command == "warnings" or self.pages.in_lab

    def sort(self) -> None:
        self.pages.results.sort_by_next()

    def reverse(self) -> None:
        self.pages.results.reverse()

    def average(self) -> None:
        self.pages.results.toggle_average()

    def warnings(self) -> None:
        feed = self.feeds.current
        lines = warning_lines(feed.moment().warnings if feed else [])
        self.prompts.show(MessageDialog("Warnings", lines or [[Span("There are none.")]]))

    def open(self, row: object) -> None:
        """Shows a run in full, or lists the runs behind a mean."""
        match row:
            case ResultRow() if len(row.results) > 1:
                self.prompts.ask(RunsDialog(row), self.open)
            case ResultRow():
                self.open(row.first)
            case Result() if feed := self.feeds.current:
                self.prompts.show(RunDialog(row, feed.moment().warnings))
