"""Reading the results: sorting, opening a run, exporting, and the report."""

import csv
import json
import math
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from labconsole import text
from labconsole.errors import LabError
from labconsole.tui.actions.running import Running
from labconsole.tui.dialogs.base import Notice
from labconsole.tui.dialogs.run import RunDialog, RunsDialog, warning_lines
from labconsole.tui.panes.sessions import Listed
from labconsole.tui.state.runs import Result
from labconsole.tui.state.standings import Standing
from labconsole.tui.widgets.grid import Grid
from labconsole.tui.widgets.lines import Span

REPORTS_FOLDER = Path("reports")


class Reporting(Running):
    def on_grid_chosen(self, event: Grid.Chosen) -> None:
        self.attempt(lambda: self._open(event.row))

    def action_sort(self) -> None:
        self.results.sort_by_next()

    def action_reverse(self) -> None:
        self.results.sort_by(self.results.sorted_by or "balanced_accuracy")

    def action_average(self) -> None:
        self.results.toggle_average()

    def action_warnings(self) -> None:
        lines = warning_lines(self.feed.moment().warnings if self.feed else [])
        self.app.push_screen(Notice("Warnings", lines or [[Span("There are none.")]]))

    def action_export(self, suffix: str) -> None:
        """The table as it is sorted, with every digit."""
        rows: Sequence[Sequence[object]]
        if self.page == "sql" and self.sql:
            result = self.sql.result
            what, names, rows = (
                "query",
                result.columns if result else [],
                result.rows if result else [],
            )
        else:
            columns = self.results.columns
            what, names = "means" if self.results.averaged else "results", [c.name for c in columns]
            rows = [[column.value(row) for column in columns] for row in self.results.table.rows]
        if not rows:
            raise LabError("There are no rows to export. Run something first.")
        stem = self.feed.path.stem if self.feed and self.feed.path else "sessions"
        path = _unused(Path(), f"{stem}-{what}", f".{suffix}")
        _write_table(path, names, rows)
        self.tell(f"Exported {text.plural(len(rows), 'row')} to {path}")

    def action_report(self) -> None:
        path = self.session_in_view()
        if path is None:
            raise LabError("There is no session to report on. Press r to run, or F4 to open one.")

        def write() -> Path:
            with self.unmeasured():
                from labconsole.analysis.api import write_report

                return write_report([path], _unused(REPORTS_FOLDER, path.stem, ""))

        def written(page: Path) -> None:
            self.notify(text.printable(f"The report is {page}"), timeout=20, markup=False)

        self.tell("Writing the report" + (" when this segment ends…" if self.measuring else "…"))
        self.jobs.start(write, written)

    def _open(self, row: object) -> None:
        match row:
            case Listed():
                self.open_session(row.path)
            case Standing() if len(row.results) > 1:
                self.ask(RunsDialog(row), self._open)
            case Standing():
                self._open(row.first)
            case Result() if self.feed:
                self.app.push_screen(RunDialog(row, self.feed.moment().warnings))


def _unused(folder: Path, stem: str, suffix: str) -> Path:
    paths = (folder / f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
    return next(path for path in paths if not path.exists())


def _write_table(path: Path, names: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    try:
        with path.open("x", newline="", encoding="utf-8", errors="backslashreplace") as file:
            if path.suffix == ".csv":
                csv.writer(file).writerows(map(text.spreadsheet_row, [names, *rows]))
            else:
                records = [dict(zip(names, map(_for_json, row), strict=True)) for row in rows]
                json.dump(records, file, indent=1, default=str)
    except OSError as error:
        raise LabError(
            f"Cannot write {path}: {error.strerror}. Make room, or start in another folder."
        ) from error


def _for_json(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value
