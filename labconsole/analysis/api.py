"""Reports from Python: the same tables and files as `labconsole report` gives."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from labconsole.analysis.anonymous import anonymise
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.folder import PAGE, check_folder, write_folder
from labconsole.analysis.paper import to_tabular
from labconsole.analysis.recordings import read_recordings
from labconsole.analysis.report import Report
from labconsole.analysis.selection import Extras, split_names
from labconsole.files import made_from
from labconsole.progress import Progress, no_progress
from labconsole.results.options import AdviceOptions, ReportOptions
from labconsole.session.reading.reader import Sessions, open_sessions

__all__ = ["AdviceOptions", "paper_table", "report_tables", "write_report"]

File = str | os.PathLike[str]

# About the shares of a large report's time that have gone when each step starts.
_TABLES_START, _FIGURES_START = 0.05, 0.45


def report_tables(
    files: File | Iterable[File],
    *,
    reference: str | None = None,
    alpha: float = 1.0,
    net: bool = False,
    datasets: Iterable[str] = (),
    models: Iterable[str] = (),
    metric: str | None = None,
    intensity: float | None = None,
    advice: AdviceOptions | None = None,
    progress: Progress | None = None,
) -> dict[str, pd.DataFrame]:
    """Compute a report's tables, unrounded.

    Parameters
    ----------
    files : path or iterable of paths
        Session files of any format. They are only read, and may still be recording.
    reference : str, optional
        The model that wins, savings and break-even are against. By default `imlp`, if it ran.
    alpha : float, default=1.0
        Energy is training joules + `alpha` x inference joules.
    net : bool, default=False
        Whether to subtract idle power.
    datasets : iterable of str, default=()
        Use only these datasets.
    models : iterable of str, default=()
        Use only these models with their variants, or a variant such as "imlp (window=5)".
    metric : str, optional
        The score that ranks models, such as "auc_roc", in place of the sessions' own choice.
    intensity : float, optional
        Grams of CO2e a kWh, which adds emissions to the table `spent`.
    advice : AdviceOptions, optional
        Adds the table `advice`, which is the answer of `labconsole advise`.
    progress : callable, optional
        Called as `progress(message, fraction)` at each step.

    Returns
    -------
    dict of str to pandas.DataFrame
        By the names in docs/report.md. A table that the data cannot support is absent. The table
        `warnings` says why, and what makes the others doubtful.

    Raises
    ------
    LabError
        If a file or an option cannot be used. The message gives the cause and the fix.

    Examples
    --------
    >>> tables = report_tables("sessions/first.duckdb", reference="mlp")
    >>> tables["savings"]["reference"].unique().tolist()
    ['mlp']
    """
    options = ReportOptions(reference, alpha, net, _names(datasets), _names(models), metric)
    with _open(files) as sessions:
        report = Report(sessions, options, advice, _of_tables(progress or no_progress), intensity)
    return {table.name: table.frame for table in report.tables}


def write_report(
    files: File | Iterable[File],
    out: File,
    *,
    reference: str | None = None,
    alpha: float = 1.0,
    net: bool = False,
    datasets: Iterable[str] = (),
    models: Iterable[str] = (),
    metric: str | None = None,
    intensity: float | None = None,
    advice: AdviceOptions | None = None,
    tables: Iterable[str] = (),
    figures: Iterable[str] = (),
    formats: Iterable[str] = (),
    progress: Progress | None = None,
) -> Path:
    """Write a report: one HTML page, and its first table and figure as files.

    Parameters
    ----------
    files : path or iterable of paths
        Session files of any format. They are only read, and may still be recording.
    out : path
        The folder to write in. An earlier report there is replaced, and no other file is touched.
    reference, alpha, net, datasets, models, metric, intensity, advice, progress
        As for `report_tables`.
    tables, figures : iterable of str, default=()
        Those to put on the page and save as files: names such as "savings" or "ranks", or "all".
    formats : iterable of str, default=()
        Formats besides CSV and SVG: "tex" or "md" for tables, "pdf" or "png" for figures, or "all".

    Returns
    -------
    pathlib.Path
        The page.

    Raises
    ------
    LabError
        If a file, the folder or an option cannot be used. An earlier report then stays whole.

    Examples
    --------
    >>> write_report("sessions/first.duckdb", "report", models=["imlp", "mlp"]).name
    'index.html'
    """
    options = ReportOptions(reference, alpha, net, _names(datasets), _names(models), metric)
    extras = Extras(*(split_names(_names(names)) for names in (tables, figures, formats)))
    folder, progress = Path(out).expanduser(), progress or no_progress
    check_folder(folder)
    progress("Reading the sessions", 0.0)
    # Matplotlib is slow to import, and `report_tables` has no need of it.
    from labconsole.analysis.files import report_files

    # The matrix products are small, and BLAS threads would spin between them.
    with _open(files) as sessions, threadpool_limits(1, "blas"):
        report = Report(sessions, options, advice, _of_tables(progress), intensity)
        contents = report_files(report, sessions, extras, _between(progress, _FIGURES_START, 1))
    with made_from(*(file.path for file in sessions.files)):
        write_folder(folder, contents)
    progress("Done", 1.0)
    return folder / PAGE


def paper_table(
    files: File | Iterable[File],
    columns: Iterable[str] = (),
    *,
    by_dataset: bool = False,
    alpha: float = 1.0,
    net: bool = False,
    datasets: Iterable[str] = (),
    models: Iterable[str] = (),
) -> str:
    """Write one bare LaTeX `tabular` of means and standard deviations. It needs `booktabs`.

    Parameters
    ----------
    files : path or iterable of paths
        Session files of any format. They are only read, and may still be recording.
    columns : iterable of str, default=()
        The metrics, such as "log_loss" or "joules". By default the score, energy and time.
    by_dataset : bool, default=False
        Whether to give each dataset a row and each model a column, in a block for each metric.
    alpha, net, datasets, models
        As for `report_tables`.

    Returns
    -------
    str
        The `tabular`, after comments that say what its figures are.

    Raises
    ------
    LabError
        If a file or an option cannot be used, or no finished run has one of the columns.

    Examples
    --------
    >>> paper_table("sessions/first.duckdb", ["log_loss", "joules"]).count("begin{tabular}")
    1
    """
    options = ReportOptions(None, alpha, net, _names(datasets), _names(models))
    with _open(files) as sessions:
        comparison = Comparison(read_recordings(sessions, options), options)
    return to_tabular(comparison, _names(columns), by_dataset=by_dataset)


def _between(progress: Progress, start: float, end: float) -> Progress:
    return lambda message, share: progress(message, start + (end - start) * (share or 0.0))


def _of_tables(progress: Progress) -> Progress:
    return _between(progress, _TABLES_START, _FIGURES_START)


def _open(files: File | Iterable[File]) -> Sessions:
    paths = [files] if isinstance(files, str | os.PathLike) else files
    sessions = open_sessions([Path(path) for path in paths])
    anonymise(sessions)
    return sessions


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
