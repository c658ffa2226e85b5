"""Writes the report as one HTML page that needs no other file, no script and no network."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from importlib import resources
from typing import NamedTuple

import jinja2

from labconsole import __version__, text
from labconsole.analysis.figures.canvas import Picture
from labconsole.analysis.figures.rendering import Rendered, dark_colours
from labconsole.analysis.findings.topics import reference_note, scope
from labconsole.analysis.report import Report
from labconsole.analysis.sections import SECTIONS
from labconsole.analysis.tables.table import ReportTable
from labconsole.analysis.tables.writers import to_html
from labconsole.notices.pooling import Omitted
from labconsole.notices.results import OtherWarnings

_DOWNLOADS = {
    "pdf": ("PDF", "application/pdf"),
    "svg": ("SVG", "image/svg+xml"),
    "png": ("PNG", "image/png"),
    "csv": ("CSV", "text/csv"),
    "tex": ("LaTeX", "application/x-tex"),
    "md": ("Markdown", "text/markdown"),
}
_MOST_ROWS_UNDER_THE_ANSWER = 9  # a longer table stands beside the answer, to end on the screen
# What these omissions lack could change the answer. The others only explain an absent table.
_WEIGHTY = ("no energy", "no idle", "one run", "one seed", "no baseline")


class _Download(NamedTuple):
    format: str
    file_name: str
    address: str  # holds the whole file


class Contents(NamedTuple):
    """What a page shows, with the files that it holds a copy of."""

    tables: Sequence[ReportTable]
    drawn: Mapping[Picture, Rendered]
    files: Mapping[str, bytes]
    undrawn: Sequence[str]  # the names of the figures that can be asked for


def to_page(report: Report, contents: Contents) -> str:
    comparison = report.comparison
    results = list(opening(report, contents))
    first = [item for result in results for item in result]
    sections = []
    for key, section in SECTIONS.items():
        tables = [t for t in contents.tables if t.section == key and t.parts and t not in first]
        tables.sort(key=lambda table: table.folded)
        pictures = [p for p in contents.drawn if p.section == key and p not in first]
        asked = any(t.on_request for t in tables) or any(p.on_request for p in pictures)
        findings = report.findings(key, asked=asked)
        if key == "change" or tables or pictures or findings:
            shown = {"findings": findings, "tables": tables, "pictures": pictures}
            sections.append({"id": key, "title": section.title, **shown})
    warnings = [w for w in report.warnings if not isinstance(w.notices[0], OtherWarnings)]
    left_out = [
        warning
        for warning in warnings
        if isinstance(notice := warning.notices[0], Omitted) and notice.reason not in _WEIGHTY
    ]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "printable": text.printable,
        "to_html": to_html,
        "downloads": partial(_downloads, contents.files),
    }
    folder = resources.files("labconsole.analysis")
    style = (folder / "page.css").read_text("utf-8").replace("/* figures */", dark_colours())
    return environment.from_string((folder / "page.html").read_text("utf-8")).render(
        style=style,
        version=__version__,
        scope=scope(comparison),
        comparison=comparison,
        answer=report.answer(),
        results=results,
        tall=any(len(table.frame) > _MOST_ROWS_UNDER_THE_ANSWER for table, _ in results[:1]),
        reference_note=reference_note(comparison),
        drawn=contents.drawn,
        undrawn=contents.undrawn,
        unshown=[t.name for t in report.tables if t.parts and t not in contents.tables],
        pressing=[warning for warning in warnings if warning.topic],
        cares=list(dict.fromkeys(warning.topic for warning in report.warnings if warning.topic)),
        warnings=[warning for warning in warnings if not warning.topic and warning not in left_out],
        left_out=left_out,
        sections=sections,
    )


def opening(report: Report, contents: Contents) -> Iterator[tuple[ReportTable, Picture | None]]:
    """Yields the table and the figure that show the answer, for each part of the report."""
    tables = {table.name: table for table in contents.tables}
    pictures = {picture.name: picture for picture in contents.drawn}
    for part in report.comparison.parts:
        if table := tables.get(part.file_name("means")):
            yield table, pictures.get(part.file_name("pareto"))
    of_commands = tables.get("command_means") or tables.get("commands")
    if of_commands and not report.comparison.models:
        yield of_commands, None


def _downloads(files: Mapping[str, bytes], folder: str, name: str) -> Iterator[_Download]:
    for suffix, (label, media_type) in _DOWNLOADS.items():
        if (content := files.get(f"{folder}/{name}.{suffix}")) is not None:
            address = f"data:{media_type};base64,{base64.b64encode(content).decode()}"
            # A figure and a table may share a name, and downloads all land in one folder.
            clash = folder == "figures" and suffix in ("csv", "tex")
            yield _Download(label, f"{name}{'_figure' if clash else ''}.{suffix}", address)
