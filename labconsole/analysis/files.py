"""Makes every file of a report, by its path in the folder."""

from collections.abc import Iterator, Sequence

from labconsole.analysis.figures.canvas import Picture
from labconsole.analysis.figures.rendering import Rendered, render
from labconsole.analysis.figures.selection import FigureOptions
from labconsole.analysis.folder import PAGE
from labconsole.analysis.page import to_page
from labconsole.analysis.report import Report
from labconsole.analysis.tables.latex import figure_to_latex, to_document, to_latex
from labconsole.analysis.tables.table import ReportTable
from labconsole.analysis.tables.writers import frame_to_csv, to_csv, to_markdown
from labconsole.progress import Progress
from labconsole.session.reading.reader import Sessions

_DRAWING_START, _DRAWING_END = 0.1, 0.9


def report_files(
    report: Report, sessions: Sessions, options: FigureOptions, progress: Progress
) -> dict[str, bytes]:
    pictures = list(report.pictures(sessions))
    requested = options.select([picture.name for picture in pictures])
    chosen = [p for p in pictures if not p.on_request or p.name in requested]
    tables = report.tables
    progress("Writing the tables", 0.0)
    files = dict(_table_files(tables))
    drawn = {}
    for done, picture in enumerate(chosen):
        share = _DRAWING_START + (_DRAWING_END - _DRAWING_START) * done / len(chosen)
        progress(f"Drawing figure {done + 1} of {len(chosen)}", share)
        drawn[picture] = render(picture, options.formats)
        files |= _figure_files(picture, drawn[picture])
    progress("Writing the page", _DRAWING_END)
    undrawn = [picture.name for picture in pictures if picture not in drawn]
    return files | {PAGE: _encoded(to_page(report, drawn, files, undrawn))}


def _table_files(tables: Sequence[ReportTable]) -> Iterator[tuple[str, bytes]]:
    for table in tables:
        for suffix, write in (("csv", to_csv), ("md", to_markdown), ("tex", to_latex)):
            yield f"tables/{table.name}.{suffix}", _encoded(write(table))
    yield "tables/all.tex", _encoded(to_document(tables))


def _figure_files(picture: Picture, rendered: Rendered) -> dict[str, bytes]:
    by_suffix = rendered.files | {"csv": _encoded(frame_to_csv(picture.frame))}
    if "pdf" in by_suffix:
        by_suffix["tex"] = _encoded(figure_to_latex(picture.name, picture.title, picture.caption))
    return {f"figures/{picture.name}.{suffix}": content for suffix, content in by_suffix.items()}


def _encoded(words: str) -> bytes:
    return words.encode(errors="backslashreplace")
