"""The report as one HTML page that needs no other file, no script and no network."""

import base64
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files

import jinja2

from labconsole import __version__, text
from labconsole.analysis.caveats import PRESSING
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures.canvas import Picture
from labconsole.analysis.findings import scope
from labconsole.analysis.omissions import LEFT_OUT
from labconsole.analysis.tables.table import Best, ReportTable
from labconsole.analysis.wording import listed

_INTERVAL = re.compile(r"(.+) (\(.+ to .+\))(.*)")
_SECTIONS = {
    "overview": "Accuracy and cost",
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


def to_page(
    comparison: Comparison,
    findings: Sequence[tuple[str, Sequence[str]]],
    tables: Sequence[ReportTable],
    drawn: Mapping[Picture, bytes],
) -> str:
    """`findings` are sentences under headings, and `drawn` holds each picture's SVG."""
    frames = {table.name: table.frame for table in tables}
    warnings = list(frames["warnings"].itertuples(index=False))
    sections = [
        {
            "id": key,
            "title": title,
            "tables": [table for table in tables if table.section == key],
            "pictures": [
                (picture, base64.b64encode(svg).decode())
                for picture, svg in drawn.items()
                if picture.section == key
            ],
        }
        for key, title in _SECTIONS.items()
    ]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["printable"] = text.printable
    environment.filters["split_interval"] = _split_interval
    environment.tests["best"] = lambda cell: isinstance(cell, Best)
    folder = files("labconsole.analysis")
    return environment.from_string((folder / "page.html").read_text("utf-8")).render(
        style=(folder / "page.css").read_text("utf-8"),
        version=__version__,
        scope=scope(comparison),
        comparison=comparison,
        findings=findings,
        references=listed(dict.fromkeys(part.reference for part in comparison.parts)),
        pressing=[warning for warning in warnings if warning.kind in PRESSING],
        left_out=[warning for warning in warnings if warning.kind == LEFT_OUT],
        warnings=[warning for warning in warnings if warning.kind != LEFT_OUT],
        sections=[section for section in sections if section["tables"] or section["pictures"]],
    )


def _split_interval(cell: str) -> tuple[str, str]:
    """A figure, and its interval for a line of its own, which keeps the columns narrow."""
    found = _INTERVAL.fullmatch(cell)
    return (found[1] + found[3], found[2]) if found else (cell, "")
