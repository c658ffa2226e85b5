"""Writes the report as one HTML page that needs no other file, no script and no network."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import resources
from typing import NamedTuple

import jinja2

from labconsole import __version__, text
from labconsole.analysis.figures.canvas import Picture
from labconsole.analysis.figures.rendering import Rendered, dark_colours
from labconsole.analysis.findings.topics import overview_title, reference_note, scope
from labconsole.analysis.report import Report
from labconsole.analysis.tables.table import ReportTable
from labconsole.analysis.tables.writers import to_html
from labconsole.notices.pooling import Omitted

_DOWNLOADS = {
    "pdf": ("PDF", "application/pdf"),
    "svg": ("SVG", "image/svg+xml"),
    "png": ("PNG", "image/png"),
    "csv": ("CSV", "text/csv"),
    "tex": ("LaTeX", "application/x-tex"),
    "md": ("Markdown", "text/markdown"),
}
_MOST_ROWS_UNDER_THE_ANSWER = 9  # a longer table stands beside the answer, to end on the screen
_SECTIONS = {
    "deployment": "Serving and advice",
    "leakage": "Leakage",
    "ranks": "Ranks and tests",
    "classes": "Calibration and classes",
    "reference": "Against the reference",
    "stream": "Along the stream",
    "scaling": "Scaling",
    "continual": "Learning and forgetting",
    "ablation": "Ablation",
    "tuning": "Tuning",
    "study": "Against the study",
    "power": "Power",
    "datasets": "By dataset",
    "commands": "Your own code",
    "runs": "Runs",
    "setup": "Set-up",
}


class _Download(NamedTuple):
    format: str
    file_name: str
    address: str  # holds the whole file


@dataclass(frozen=True)
class _Result:
    """What the page opens with for one part of a report."""

    picture: Picture | None
    table: ReportTable


def to_page(
    report: Report,
    drawn: Mapping[Picture, Rendered] | None = None,
    files: Mapping[str, bytes] | None = None,
    undrawn: Sequence[str] = (),
) -> str:
    """The page holds a copy of each of the folder's `files`, and names the `undrawn` figures."""
    comparison, drawn = report.comparison, drawn or {}
    warnings = report.warnings
    results = list(_results(report, drawn))
    opening = [item for result in results for item in (result.picture, result.table)]
    sections = [
        {
            "id": key,
            "title": title,
            "tables": [t for t in report.tables if t.section == key and t not in opening],
            "pictures": [p for p in drawn if p.section == key and p not in opening],
        }
        for key, title in {"overview": overview_title(comparison), **_SECTIONS}.items()
    ]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "printable": text.printable,
        "to_html": to_html,
        "downloads": partial(_downloads, files or {}),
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
        tall=any(len(r.table.frame) > _MOST_ROWS_UNDER_THE_ANSWER for r in results[:1]),
        findings=report.findings(),
        reference_note=reference_note(comparison),
        drawn=drawn,
        undrawn=undrawn,
        pressing=[warning for warning in warnings if warning.topic],
        cares=list(dict.fromkeys(warning.topic for warning in warnings if warning.topic)),
        left_out=[warning for warning in warnings if warning.kind == Omitted.KIND],
        warnings=[warning for warning in warnings if warning.kind != Omitted.KIND],
        warnings_table=next(table for table in report.tables if table.name == "warnings"),
        sections=[section for section in sections if section["tables"] or section["pictures"]],
    )


def _results(report: Report, drawn: Mapping[Picture, Rendered]) -> Iterator[_Result]:
    tables = {table.name: table for table in report.tables}
    pictures = {picture.name: picture for picture in drawn}
    for part in report.comparison.parts:
        if table := tables.get(part.file_name("means")):
            yield _Result(pictures.get(part.file_name("pareto")), table)
    if not report.comparison.models and (table := tables.get("command_means")):
        yield _Result(None, table)


def _downloads(files: Mapping[str, bytes], folder: str, name: str) -> Iterator[_Download]:
    for suffix, (label, media_type) in _DOWNLOADS.items():
        if (content := files.get(f"{folder}/{name}.{suffix}")) is not None:
            address = f"data:{media_type};base64,{base64.b64encode(content).decode()}"
            # A figure and a table may share a name, and downloads all land in one folder.
            clash = folder == "figures" and f"tables/{name}.{suffix}" in files
            yield _Download(label, f"{name}{'_figure' if clash else ''}.{suffix}", address)
