"""Every file of a report, by its path in the folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from labconsole.analysis.figures.ahead import drawing_ahead
from labconsole.analysis.figures.canvas import Picture
from labconsole.analysis.figures.rendering import Rendered, render
from labconsole.analysis.folder import PAGE
from labconsole.analysis.page import to_page
from labconsole.analysis.report import Progress, Report
from labconsole.analysis.tables.latex import figure_to_latex, to_document, to_latex
from labconsole.analysis.tables.plain import frame_to_csv, to_csv, to_markdown
from labconsole.analysis.tables.table import ReportTable
from labconsole.session.reading.reader import Sessions

_DRAWING_START, _DRAWING_END = 0.1, 0.9
# With fewer runs, the tables are done before a second process has started.
_RUNS_FOR_A_SECOND_PROCESS = 150


def report_files(report: Report, sessions: Sessions, progress: Progress) -> dict[str, bytes]:
    large = len(report.comparison.runs) >= _RUNS_FOR_A_SECOND_PROCESS and (os.cpu_count() or 1) > 1
    pictures: list[Picture] = []
    waits = []
    with ExitStack() as stack:
        for batch in map(list, (report.pictures_of_runs(sessions), report.pictures_of_tables())):
            pictures += batch
            waits += [stack.enter_context(drawing_ahead(batch))] if large else []
        tables = report.tables
        progress("Writing the tables", 0.0)
        files = dict(_table_files(tables))
        progress("Drawing the figures", _DRAWING_START)
        drawn = {picture: rendered for wait in waits for picture, rendered in wait().items()}
    for done, picture in enumerate(pictures):
        if picture not in drawn:
            share = _DRAWING_START + (_DRAWING_END - _DRAWING_START) * done / len(pictures)
            progress(f"Drawing figure {done + 1} of {len(pictures)}", share)
            drawn[picture] = render(picture)
        files |= _figure_files(picture, drawn[picture])
    drawn = {picture: drawn[picture] for picture in pictures}
    progress("Writing the page", _DRAWING_END)
    return files | {PAGE: _encoded(to_page(report, drawn, files))}


def _table_files(tables: Sequence[ReportTable]) -> Iterator[tuple[str, bytes]]:
    for table in tables:
        for suffix, write in (("csv", to_csv), ("md", to_markdown), ("tex", to_latex)):
            yield f"tables/{table.name}.{suffix}", _encoded(write(table))
    yield "tables/all.tex", _encoded(to_document(tables))


def _figure_files(picture: Picture, rendered: Rendered) -> dict[str, bytes]:
    by_suffix = rendered.files | {
        "csv": _encoded(frame_to_csv(picture.frame)),
        "tex": _encoded(figure_to_latex(picture.name, picture.title, picture.caption)),
    }
    return {f"figures/{picture.name}.{suffix}": content for suffix, content in by_suffix.items()}


def _encoded(words: str) -> bytes:
    return words.encode(errors="backslashreplace")
