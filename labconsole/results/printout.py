"""What `run`, `measure` and `--replay` say of a session: its tables, notes and answer."""

import shlex
from collections.abc import Collection, Iterator, Sequence

from labconsole import metrics
from labconsole.conditions import label_wait
from labconsole.metrics import AUDITED, ENERGY, EPSILON, METRICS, TIME, Fold
from labconsole.notices.flags import flags_that_matter
from labconsole.notices.pooling import MixedMeters
from labconsole.notices.runs import Busy
from labconsole.power.identity import format_joules, kind_of, sources_in
from labconsole.results import cautions, wording
from labconsole.results.answer import answer, leaders, studied_model_lines
from labconsole.results.extra_tables import extra_tables
from labconsole.results.groups import Results, compare_by
from labconsole.results.load import read_runs
from labconsole.results.logged import OWN_PHASES, curve_lines
from labconsole.results.notices import meaning_of, merge_warnings, runs_named
from labconsole.results.run import Run, grouped
from labconsole.results.run_tables import OF_TASKS, means_table, runs_table, short_table
from labconsole.results.summary import summarise
from labconsole.results.table import Column, TextTable, tabulate
from labconsole.session.enums import RunKind
from labconsole.session.reading.reader import Sessions
from labconsole.text import duration, listed, number

_HEADINGS = {
    "RMSE": "RMSE and MAE are in the target's units.",
    **{
        metric.short: f"{metric.short}: {metric.name}."
        for metric in (*AUDITED, *OF_TASKS, *(m for m in METRICS if m.fold is Fold.NETSCORE))
    },
}


def printout(
    sessions: Sessions,
    results: Results,
    width: int,
    intensity: float | None = None,
    *,
    verbose: bool = False,
    said: Collection[str] = (),
) -> Iterator[TextTable | str]:
    """Yields tables and paragraphs in the order of printing. A `width` of 0 is no limit."""
    runs = [run for run in results.runs if run.started]
    if not runs:
        yield "No run has started in this session."
        return
    tables = list(_full_tables(results, runs, width)) if verbose else [short_table(results)]
    tables += extra_tables(results)
    yield tables[0]
    for table in tables[1:]:
        yield from ("", table)
    if any(run.kind == RunKind.MEASURE for run in runs):
        yield from _own_code(sessions)
    headings = {heading for table in tables for heading in table.headings}
    notes = [
        *dict.fromkeys(remark for table in tables for remark in table.remarks),
        " ".join(meaning for heading, meaning in _HEADINGS.items() if heading in headings),
        *_footnotes(runs),
        *(_details(results, runs) if verbose else ()),
        *(_spent(sessions, intensity) if verbose or intensity is not None else ()),
        *problems(sessions, results, said, baselines=verbose, verbose=verbose),
    ]
    decides = results.rows or any(len(group.rows) > 1 for group in results.groups)
    sentences = answer(results) if decides else []
    tests = _leaders(results) if verbose and sentences else []
    for lines in (list(filter(None, notes)), tests):
        yield from ("", *lines) if lines else ()
    yield from ("", f"Answer: {' '.join(sentences)}") if sentences else ()


def read_results(sessions: Sessions, metric: str | None = None) -> Results:
    return compare_by(read_runs(sessions), metric)


def problems(
    sessions: Sessions,
    results: Results,
    said: Collection[str],
    *,
    baselines: bool,
    verbose: bool = False,
) -> Iterator[str]:
    """Yields the failures and warnings, but for the errors and messages that were `said`."""
    runs = [run for run in results.runs if run.started]
    failures = grouped((run for run in runs if run["error"]), lambda run: run["error"])
    for error, failed in failures.items():
        if error not in said:
            yield f"{runs_named(failed, runs)} failed: {error}"
    if any(run["traceback"] for run in runs):
        path = shlex.quote(str(sessions.files[0].path))
        yield f"`labconsole --replay {path} --traceback` shows where the failure was."
    yield from (f"Run {r['run_id']} is excluded: {r['exclusion']}" for r in runs if r["exclusion"])
    labelled = [run for row in results.rows for run in row.labelled_runs]
    by_id = {run["run_id"]: run for run in runs}
    stored = [
        {**by_id.get(warning["run_id"], {}), **warning}
        for warning in sessions.query("FROM warnings").records()
        if warning["kind"] != Busy.KIND or warning["message"] not in said
    ]
    # One warning stands for the others of its kind about runs, unless each names undone work.
    kinds = {w["kind"] for w in stored if w["message"] in said and w["variant"]}
    named = {run["uid"]: run for run in (*runs, *labelled)}.values()
    all_runs = runs_named(named, labelled)
    for merged in merge_warnings(stored, labelled):
        notice = merged.notice
        if str(notice) not in said and (notice.traits.missing or notice.kind not in kinds):
            shown = merged._replace(subject="") if merged.subject.startswith(all_runs) else merged
            yield f"Warning: {shown if verbose else shown.brief}"
    for warning in cautions.unbeaten_baselines(results) if baselines else ():
        yield f"Warning: {warning}"


def _full_tables(results: Results, runs: Sequence[Run], width: int) -> Iterator[TextTable]:
    tasks = metrics.tasks_among(run["task"] for run in runs)
    commands = [] if results.rows else [row for group in results.groups for row in group.rows]
    for task in tasks:
        of_task = [run for run in runs if (run["task"] or tasks[0]) == task]
        yield runs_table(of_task, width, task if len(tasks) > 1 else "", results.metric)
        rows = commands or [row for row in results.rows if row.first["task"] == task]
        if any(len(row.runs) > 1 for row in rows):
            yield means_table(rows, task, width)


def _own_code(sessions: Sessions) -> Iterator[TextTable | str]:
    columns: list[Column] = [
        Column("run", "run_id"),
        Column("phase", "phase"),
        Column("times", "times", wording.whole),
        Column("time", "seconds", duration),
        Column(
            "energy",
            lambda p: format_joules(p["joules"], p["energy_source"], p["energy_note"]),
            str,
        ),
    ]
    if phases := sessions.query(OWN_PHASES).records():
        yield from ("", tabulate(phases, columns, "By phase"))
    if lines := curve_lines(sessions):
        yield from ("", *lines)


def _spent(sessions: Sessions, intensity: float | None) -> Iterator[str]:
    for row in sessions.query("FROM spent WHERE kwh IS NOT NULL").records():
        label, least = kind_of(row["energy_source"]).label, row["unknown_phases"]
        line = f"Spent in all phases: {'at least ' if least else ''}{number(row['kwh'])} kWh"
        line += f" ({label.word})" if label else ""
        if intensity is not None:
            line += f", or {number(row['kwh'] * intensity)} g of CO2e at {intensity:g} g a kWh"
        yield f"{line}."


def _leaders(results: Results) -> list[str]:
    """Names the leaders on each dataset, with the tests behind the answer."""
    cost = ENERGY if any(row.mean(ENERGY) is not None for row in results.rows) else TIME
    groups = results.by_dataset
    lines = [line for group in groups if group.score for line in leaders([group], group.score)]
    return [*lines, *leaders(groups, cost), *studied_model_lines(summarise(results))]


def _footnotes(runs: Sequence[Run]) -> Iterator[str]:
    """Yields what a reader needs to take no figure of the table amiss."""
    if any(run[metric.key] is not None for run in runs for metric in AUDITED):
        yield (
            "Without a leak, mem.AUC is near 0.5 and the others near 0, but that is no guarantee. "
            "The view `leakage` has intervals and ages."
        )
    if any(run[EPSILON.key] is not None and run["kind"] == RunKind.STREAM for run in runs):
        yield "epsilon: the privacy that a run's fits spent. It covers models, not this session."
    if len(meters := sources_in(run["energy_source"] for run in runs)) > 1:
        yield f"Warning: {MixedMeters(tuple(meters))}"
    if flags := flags_that_matter(run for run in runs if run["joules"] is not None):
        yield f"* Includes {' or '.join(map(meaning_of, flags))}."


def _details(results: Results, runs: Sequence[Run]) -> Iterator[str]:
    sources = sorted({run["energy_source"] for run in runs if run["energy_source"]})
    labels = {source: kind_of(source).label for source in sources}
    named = [f"{s} ({label.word}, not measured)" if label else s for s, label in labels.items()]
    yield f"Energy source: {', '.join(named)}."
    averaged = {row.first["energy_source"]: row.first for row in results.rows if row.runs[1:]}
    for source, run in averaged.items():
        if stated := wording.stated_error(run):
            yield f"Stated error of {source}, which the intervals leave out: {stated}."
    if any(run["decision"] == "balanced" for run in runs):
        yield "With --decision balanced where the `decision` column of `results` says so."
    if scenarios := {run["scenario"] for run in runs if run[metrics.SEEN.key] is not None}:
        yield f"Scenario {listed(sorted(filter(None, scenarios)))}."
    if temporal := [run for run in runs if run["protocol"] == "temporal"]:
        delays = sorted(set(map(label_wait, temporal)))
        delay = f" with {listed([each or 'no delay' for each in delays])}" if any(delays) else ""
        where = listed(dict.fromkeys(map(wording.dataset_name, temporal)))
        yield f"Temporal protocol{delay} on {where}: scores are pooled over all predicted rows."
