"""Writes the table in view, or the session's report, to a file."""

import csv
import json
import math
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from labconsole import text
from labconsole.errors import LabError
from labconsole.files import made_from, restrict
from labconsole.session.files import list_sessions
from labconsole.tui.controller import Controller
from labconsole.tui.pages import Pages
from labconsole.tui.results.advice import AdviceController
from labconsole.tui.services import Services

REPORTS_FOLDER = Path("reports")

_Table = tuple[str, Sequence[str], Sequence[Sequence[object]]]  # its name, columns and rows


class ExportController(Controller):
    def __init__(self, services: Services, pages: Pages, advice: AdviceController) -> None:
        super().__init__(services, pages)
        self._advice = advice

    def table(self, suffix: str) -> None:
        """Exports the table as it is sorted, with every digit."""
        what, names, rows = self._query() if self.pages.current == "sql" else self._results()
        if not rows:
            raise LabError("There are no rows to export. Run something first.")
        stem = (
            self.feeds.current.path.stem
            if self.feeds.current and self.feeds.current.path
            else "sessions"
        )
        path = _unused(Path(), f"{stem}-{what}", f".{suffix}")
        viewed = self.feeds.current.path if self.feeds.current else None
        with made_from(viewed, *(list_sessions() if what == "query" else ())):
            _write_table(path, names, rows)
        self.prompts.tell(f"Exported {text.plural(len(rows), 'row')} to {path}")

    def _query(self) -> _Table:
        result = self.pages.sql.result if self.pages.sql else None
        return ("query", result.columns, result.rows) if result else ("query", [], [])

    def _results(self) -> _Table:
        pane = self.pages.results
        columns = pane.all_columns()
        records = [
            {name: value for column in columns for name, value in column.exported(row).items()}
            for row in pane.table.rows
        ]
        names = list(records[0]) if records else []
        return "means" if pane.averaged else "results", names, [[*r.values()] for r in records]

    def report(self, full: bool = False) -> None:
        """A `full` report has every table and figure, in every format."""
        path, metric = self.session_in_view("report on"), self.pages.results.model.metric

        def write() -> Path:
            with self.feeds.unmeasured():
                from labconsole.analysis.api import write_report

                folder = _unused(REPORTS_FOLDER, path.stem, "")
                extras = ["all"] if full else []
                return write_report(
                    [path],
                    folder,
                    metric=metric,
                    advice=self._advice.options,
                    tables=extras,
                    figures=extras,
                    formats=extras,
                )

        def written(page: Path) -> None:
            self.prompts.tell(f"The report is {page}", seconds=20)

        self.prompts.tell(self.once_unmeasured("Writing the report"))
        self.jobs.start(write, written)


def _unused(folder: Path, stem: str, suffix: str) -> Path:
    paths = (folder / f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
    return next(path for path in paths if not path.exists())


def _write_table(path: Path, names: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    try:
        with path.open("x", newline="", encoding="utf-8", errors="backslashreplace") as file:
            restrict(path)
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
