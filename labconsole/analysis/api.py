"""Reports from Python: the same tables and files as `labconsole report` gives."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from labconsole.analysis.caveats import warnings_table
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.folder import PAGE, check_folder, write_folder
from labconsole.analysis.options import ReportOptions
from labconsole.analysis.recordings import read_recordings
from labconsole.analysis.tables import ablation, contests, growth, records, results, study, tuning
from labconsole.analysis.tables.latex import to_document, to_latex
from labconsole.analysis.tables.plain import to_csv, to_markdown
from labconsole.analysis.tables.table import ReportTable
from labconsole.session.reader import Sessions, open_sessions

if TYPE_CHECKING:
    from labconsole.analysis.figures.canvas import Picture

__all__ = ["report_tables", "write_report"]

File = str | os.PathLike[str]
Progress = Callable[[str, float | None], None]

_TABLES = (results, contests, growth, ablation, tuning, study, records)
# About the shares of a large report's time that have gone when each step starts.
_TABLES_START, _FIGURES_START, _WRITING_START = 0.05, 0.25, 0.95


def report_tables(
    files: File | Iterable[File],
    *,
    reference: str | None = None,
    alpha: float = 1.0,
    net: bool = False,
    datasets: Iterable[str] = (),
    models: Iterable[str] = (),
    progress: Progress | None = None,
) -> dict[str, pd.DataFrame]:
    """The report's tables by name, unrounded. One that the data cannot support is absent.

    The table `warnings` says why, and what makes the others doubtful. Bad input raises LabError.
    """
    options = ReportOptions(reference, alpha, net, _names(datasets), _names(models))
    with _open(files) as sessions:
        comparison = Comparison(read_recordings(sessions, options), options)
    return {table.name: table.frame for table in _build_tables(comparison, progress or _quiet)}


def write_report(
    files: File | Iterable[File],
    out: File,
    *,
    reference: str | None = None,
    alpha: float = 1.0,
    net: bool = False,
    datasets: Iterable[str] = (),
    models: Iterable[str] = (),
    progress: Progress | None = None,
) -> Path:
    """Writes the page, the tables and the figures in the folder `out`, and returns the page.

    An earlier report there is replaced, and no other file is touched. Bad input raises LabError.
    """
    options = ReportOptions(reference, alpha, net, _names(datasets), _names(models))
    folder, progress = Path(out).expanduser(), progress or _quiet
    check_folder(folder)
    progress("Reading the sessions", 0.0)
    with _open(files) as sessions:
        comparison = Comparison(read_recordings(sessions, options), options)
        tables = _build_tables(comparison, progress)
        pictures = _plan_pictures(comparison, tables, sessions)

    # Matplotlib is slow to import, and `report_tables` has no need of it.
    from labconsole.analysis.figures.canvas import house_style, render
    from labconsole.analysis.page import to_page

    contents: dict[str, bytes] = {}
    drawn = {}
    for done, picture in enumerate(pictures):
        share = (_WRITING_START - _FIGURES_START) * done / len(pictures)
        progress(f"Drawing figure {done + 1} of {len(pictures)}", _FIGURES_START + share)
        with house_style():
            rendered = render(picture.draw())
        contents |= {f"figures/{picture.name}.{suffix}": data for suffix, data in rendered.items()}
        drawn[picture] = rendered["svg"]

    progress("Writing the page and the tables", _WRITING_START)
    texts = {
        f"tables/{table.name}.{suffix}": write(table)
        for table in tables
        for suffix, write in (("csv", to_csv), ("md", to_markdown), ("tex", to_latex))
    }
    texts |= {"tables/all.tex": to_document(tables), PAGE: to_page(comparison, tables, drawn)}
    contents |= {name: words.encode(errors="backslashreplace") for name, words in texts.items()}
    write_folder(folder, contents)
    progress("Done", 1.0)
    return folder / PAGE


def _build_tables(comparison: Comparison, progress: Progress) -> list[ReportTable]:
    tables: list[ReportTable] = []
    for done, group in enumerate(_TABLES):
        share = (_FIGURES_START - _TABLES_START) * done / len(_TABLES)
        progress("Computing the tables", _TABLES_START + share)
        tables += group.tables(comparison)
    return [*tables, warnings_table(comparison)]


def _plan_pictures(
    comparison: Comparison, tables: list[ReportTable], sessions: Sessions
) -> list["Picture"]:
    from labconsole.analysis.figures import canvas, curves, fits, ranks, trace, trade_off, variants

    looks = canvas.Looks(comparison.models)
    pictures = [
        picture
        for table in tables
        if table.name == "pareto"
        for picture in trade_off.pictures(comparison, looks, table.frame)
    ]
    if comparison.shared_datasets:
        pictures += [
            p for group in (ranks, curves, fits) for p in group.pictures(comparison, looks)
        ]
    return [
        *pictures,
        *variants.pictures(comparison, looks),
        *trace.pictures(comparison, looks, sessions),
    ]


def _open(files: File | Iterable[File]) -> Sessions:
    paths = [files] if isinstance(files, str | os.PathLike) else files
    return open_sessions([Path(path) for path in paths])


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _quiet(message: str, fraction: float | None) -> None:
    pass
