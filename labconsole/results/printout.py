"""What `run`, `measure` and `--replay` say of a session: its tables, notes and answer."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from labconsole import metrics
from labconsole.conditions import label_wait
from labconsole.metrics import AUDITED, ENERGY, EPSILON, METRICS, TIME, Fold
from labconsole.notices.flags import flags_of
from labconsole.notices.pooling import MixedMeters
from labconsole.power.identity import format_joules, kind_of, sources_in
from labconsole.results import cautions, wording
from labconsole.results.answer import answer_line, leaders, studied_model_lines
from labconsole.results.groups import Results, compare_by
from labconsole.results.load import read_runs
from labconsole.results.logged import OWN_PHASES, curve_lines
from labconsole.results.notices import meaning_of, merge_warnings, notice_of
from labconsole.results.run import Run
from labconsole.results.run_tables import OF_TASKS, means_table, runs_table
from labconsole.results.summary import summarise
from labconsole.results.table import Column, TextTable, tabulate
from labconsole.session.enums import RunKind
from labconsole.session.reading.reader import Sessions
from labconsole.text import duration, listed, number

_LEGENDS = {
    "classification": "NS-BA, NS-LL: NetScore-T from balanced accuracy and from log loss.",
    "regression": "R2: R squared. RMSE and MAE are in the target's units. "
    "NS-R2: NetScore-T from R squared.",
}


def printout(
    sessions: Sessions, results: Results, width: int, intensity: float | None = None
) -> Iterator[TextTable | str]:
    """Yields tables and lines in the order of printing. A `width` of 0 is no limit."""
    runs = results.runs
    if not runs:
        yield "No run has started in this session."
        return
    tasks = metrics.tasks_among(run["task"] for run in runs)
    commands = [] if results.rows else [row for group in results.groups for row in group.rows]
    notes, averaged = [], False
    for task in tasks:
        if len(tasks) > 1:
            yield from [task.title()] if task == tasks[0] else ["", task.title()]
        of_task = [run for run in runs if (run["task"] or tasks[0]) == task]
        table, left_out = runs_table(
            of_task, width, f"{task} run" if len(tasks) > 1 else "run", results.metric
        )
        yield table
        notes += left_out
        rows = commands or [row for row in results.rows if row.first["task"] == task]
        if any(len(row.runs) > 1 for row in rows):
            table, explained = means_table(results, rows, task, width)
            yield from ("", table)
            notes += [*explained, *_stated_errors(results)]
            averaged = True
    if any(run.kind == RunKind.MEASURE for run in runs):
        yield from _own_code(sessions)
    notes += _spent(sessions, intensity)
    stored = sessions.query("FROM warnings").records()
    undone = [warning for warning in stored if notice_of(warning).traits.missing]
    notes = [*dict.fromkeys(notes), *_footnotes(runs), *_failures(runs, sessions)]
    notes += [f"Run {r['run_id']} is excluded: {r['exclusion']}" for r in runs if r["exclusion"]]
    answers = _answers(results) if results.rows or averaged else []
    for lines in ([*notes, *_warning_lines(undone)], list(ranking_warnings(results)), answers):
        yield from ("", *lines) if lines else ()


def read_results(sessions: Sessions, metric: str | None = None) -> Results:
    return compare_by((run for run in read_runs(sessions) if run.started), metric)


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


def _answers(results: Results) -> list[str]:
    """Names the leaders on each dataset, and ends with the same answer as the console."""
    cost = ENERGY if any(row.mean(ENERGY) is not None for row in results.rows) else TIME
    groups = results.by_dataset
    lines = [line for group in groups if group.score for line in leaders([group], group.score)]
    lines += leaders(groups, cost)
    summaries = summarise(results)
    return [*lines, *studied_model_lines(summaries), f"Answer: {answer_line(summaries)}"]


def _warning_lines(warnings: Iterable[dict[str, Any]]) -> list[str]:
    """Words rows of the view `warnings`, and says those that are alike once."""
    return [
        f"Warning{f' ({merged.subject})' if merged.subject else ''}: {merged.message}"
        for merged in merge_warnings(warnings)
    ]


def _stated_errors(results: Results) -> Iterator[str]:
    runs = {row.first["energy_source"]: row.first for row in results.rows}
    for source, run in runs.items():
        if stated := wording.stated_error(run):
            yield f"The intervals are the scatter of runs. Stated error of {source}: {stated}."


def _footnotes(runs: Sequence[Run]) -> Iterator[str]:
    sources = sorted({run["energy_source"] for run in runs if run["energy_source"]})
    labels = {source: kind_of(source).label for source in sources}
    named = [f"{s} ({label.word}, not measured)" if label else s for s, label in labels.items()]
    yield f"Energy source: {', '.join(named)}."
    streamed = {run["task"] for run in runs if run["kind"] == RunKind.STREAM}
    yield from (legend for task, legend in _LEGENDS.items() if task in streamed)
    if any(run[m.key] is not None for run in runs for m in METRICS if m.fold is Fold.NETSCORE):
        yield "NetScore-T rewards a model that costs almost nothing, whatever it learns."
    if any(run[metric.key] is not None for run in runs for metric in AUDITED):
        terms = "; ".join(f"{metric.short}: {metric.name}" for metric in AUDITED)
        yield f"{terms}. Low figures are no guarantee. The view `leakage` has intervals and ages."
    if any(run[EPSILON.key] is not None and run["kind"] == RunKind.STREAM for run in runs):
        yield "epsilon: the privacy that a run's fits spent. It covers models, not this session."
    if len(meters := sources_in(sources)) > 1:
        yield f"Warning: {MixedMeters(tuple(meters))}"
    if flags := flags_of(run for run in runs if run["joules"] is not None):
        yield f"* Includes {' or '.join(map(meaning_of, flags))}: see energy_note in `phases`."
    if any(run["decision"] == "balanced" for run in runs):
        yield "With --decision balanced where the `decision` column of `results` says so."
    if scenarios := {run["scenario"] for run in runs if run[metrics.SEEN.key] is not None}:
        terms = "; ".join(f"{m.short}: {m.name}" for m in OF_TASKS)
        yield f"Scenario {listed(sorted(filter(None, scenarios)))}. {terms}."
    if temporal := [run for run in runs if run["protocol"] == "temporal"]:
        delays = sorted(set(map(label_wait, temporal)))
        delay = f" with {listed([each or 'no delay' for each in delays])}" if any(delays) else ""
        where = listed(dict.fromkeys(map(wording.dataset_name, temporal)))
        yield f"Temporal protocol{delay} on {where}: scores are pooled over all predicted rows."


def _failures(runs: Sequence[Run], sessions: Sessions) -> Iterator[str]:
    errors: dict[str, list[int]] = {}
    for run in runs:
        if run["error"]:
            errors.setdefault(run["error"], []).append(run["run_id"])
    for error, failed in errors.items():
        yield f"{'Runs' if len(failed) > 1 else 'Run'} {listed(failed, 20)} failed: {error}"
    if any(run["traceback"] for run in runs):
        path = shlex.quote(str(sessions.files[0].path))
        yield f"`labconsole --replay {path} --traceback` shows where."


def ranking_warnings(results: Results) -> Iterator[str]:
    for warning in (*cautions.unbeaten_baselines(results), *cautions.disturbance(results.rows)):
        yield f"Warning: {warning}"
