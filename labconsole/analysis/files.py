"""Every file of a report, by its path in the folder."""

from collections.abc import Sequence

from labconsole.analysis.figures.canvas import Picture
from labconsole.analysis.figures.rendering import render
from labconsole.analysis.folder import PAGE
from labconsole.analysis.page import to_page
from labconsole.analysis.report import Progress, Report
from labconsole.analysis.tables.latex import figure_to_latex, to_document, to_latex
from labconsole.analysis.tables.plain import frame_to_csv, to_csv, to_markdown

_DRAWING_SHARE = 0.9  # of the time


def report_files(
    report: Report, pictures: Sequence[Picture], progress: Progress
) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    drawn = {}
    for done, picture in enumerate(pictures):
        progress(
            f"Drawing figure {done + 1} of {len(pictures)}", _DRAWING_SHARE * done / len(pictures)
        )
        drawn[picture] = render(picture)
        stem = f"figures/{picture.name}"
        files |= {f"{stem}.{suffix}": data for suffix, data in drawn[picture].files.items()}
        files[f"{stem}.csv"] = _encoded(frame_to_csv(picture.frame))
        files[f"{stem}.tex"] = _encoded(
            figure_to_latex(picture.name, picture.title, picture.caption)
        )

    progress("Writing the page and the tables", _DRAWING_SHARE)
    for table in report.tables:
        for suffix, write in (("csv", to_csv), ("md", to_markdown), ("tex", to_latex)):
            files[f"tables/{table.name}.{suffix}"] = _encoded(write(table))
    files["tables/all.tex"] = _encoded(to_document(report.tables))
    files[PAGE] = _encoded(to_page(report, drawn, files))
    return files


def _encoded(words: str) -> bytes:
    return words.encode(errors="backslashreplace")
