"""Makes every file of a report, by its path in the folder."""

from collections.abc import Sequence

from labconsole.analysis.figures.canvas import Picture
from labconsole.analysis.figures.rendering import Rendered, render
from labconsole.analysis.folder import PAGE
from labconsole.analysis.page import Contents, opening, to_page
from labconsole.analysis.report import Report
from labconsole.analysis.selection import Extras, select
from labconsole.analysis.tables.latex import figure_to_latex, to_document, to_latex
from labconsole.analysis.tables.table import ReportTable
from labconsole.analysis.tables.writers import frame_to_csv, to_csv, to_markdown
from labconsole.progress import Progress
from labconsole.session.reading.reader import Sessions

_DRAWING_START, _DRAWING_END = 0.1, 0.9
_TABLE_WRITERS = {"csv": to_csv, "md": to_markdown, "tex": to_latex}


def report_files(
    report: Report, sessions: Sessions, extras: Extras, progress: Progress
) -> dict[str, bytes]:
    """The page holds the files of all that it shows.

    The folder has only those of the opening, of the warnings and of what was asked for by name.
    """
    pictures = list(report.pictures(sessions))
    asked_tables = select(extras.tables, [table.name for table in report.tables], "table")
    asked_figures = select(extras.figures, [picture.name for picture in pictures], "figure")
    tables = [t for t in report.tables if not t.on_request or t.name in asked_tables]
    chosen = [p for p in pictures if not p.on_request or p.name in asked_figures]
    progress("Writing the tables", 0.0)
    files: dict[str, bytes] = {}
    drawn = {}
    for table in tables:
        files |= _table_files(table, extras.table_formats)
    for done, picture in enumerate(chosen):
        share = _DRAWING_START + (_DRAWING_END - _DRAWING_START) * done / len(chosen)
        progress(f"Drawing figure {done + 1} of {len(chosen)}", share)
        drawn[picture] = render(picture, extras.figure_formats)
        files |= _figure_files(picture, drawn[picture])
    progress("Writing the page", _DRAWING_END)
    undrawn = [picture.name for picture in pictures if picture not in drawn]
    contents = Contents(tables, drawn, files, undrawn)
    for table, figure in opening(report, contents):
        asked_tables.add(table.name)
        asked_figures.update([figure.name] if figure else [])
    saved = {f"tables/{name}" for name in (*asked_tables, "warnings")}
    saved |= {f"figures/{name}" for name in asked_figures}
    folder = {path: file for path, file in files.items() if path.rpartition(".")[0] in saved}
    if in_latex := [table for table in tables if f"tables/{table.name}.tex" in folder]:
        folder["tables/all.tex"] = _encoded(to_document(in_latex))
    return folder | {PAGE: _encoded(to_page(report, contents))}


def _table_files(table: ReportTable, formats: Sequence[str]) -> dict[str, bytes]:
    return {
        f"tables/{table.name}.{suffix}": _encoded(_TABLE_WRITERS[suffix](table))
        for suffix in (formats if table.parts else ["csv"])
    }


def _figure_files(picture: Picture, rendered: Rendered) -> dict[str, bytes]:
    by_suffix = rendered.files | {"csv": _encoded(frame_to_csv(picture.frame))}
    if "pdf" in by_suffix:
        by_suffix["tex"] = _encoded(figure_to_latex(picture.name, picture.title, picture.caption))
    return {f"figures/{picture.name}.{suffix}": content for suffix, content in by_suffix.items()}


def _encoded(words: str) -> bytes:
    return words.encode(errors="backslashreplace")
