"""A session's results, as `run`, `measure` and `--replay` print them."""

import os
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, TextIO

from labconsole import conditions, metrics, text
from labconsole.cli.output import print_rows, print_table
from labconsole.exits import say
from labconsole.metrics import ENERGY, LEAKAGE, METRICS, NET_ENERGY, TIME, Fold, Metric
from labconsole.power.identity import format_joules, kind_of, sources_in
from labconsole.results import cautions as verdicts
from labconsole.results import wording
from labconsole.results.answer import answer_line, leaders, studied_model_lines
from labconsole.results.groups import Results, compare
from labconsole.results.labels import label_runs
from labconsole.results.load import read_runs
from labconsole.results.notices import marks_in, meaning_of, merge_warnings
from labconsole.results.ranking import Place
from labconsole.results.run import Run
from labconsole.results.summary import summarise
from labconsole.results.variant import VariantResult
from labconsole.session.enums import RunKind
from labconsole.session.reading.reader import Sessions
from labconsole.text import listed

Record = dict[str, Any]
Cells = dict[str, list[str | None]]  # by heading

_NAMES = ("run", "dataset", "model", "order", "status", "note")
_SAMPLES = ("seeds", "splits", "repeats")
_FOLDS = (Fold.LATEST, Fold.COST, Fold.NETSCORE)
_HEADLINES = [*(m for fold in _FOLDS for m in METRICS if m.headline and m.fold is fold), *LEAKAGE]
# What a narrow terminal loses first. The main scores, time, energy and membership AUC stay.
_SPARE = [
    *(m.short for m in reversed(_HEADLINES) if m.fold is Fold.NETSCORE),
    *(m.short for m in _HEADLINES if m.fold is Fold.LATEST and m not in metrics.MAIN_SCORES),
    *(NET_ENERGY.short, "run", "note", *(m.short for m in LEAKAGE[1:])),
]
_LEGENDS = {
    "classification": "NS-BA, NS-LL: NetScore-T from balanced accuracy and from log loss.",
    "regression": "R2: R squared. RMSE and MAE are in the target's units. "
    "NS-R2: NetScore-T from R squared.",
}
# The kinds of warning that say that something which was asked for is missing.
_UNDONE = ("left-out", "not-saved", "not-audited", "not-served", "precision", "imprecise")
_STARS = {Place.BEST: " ★", Place.UNTESTED: " ★", Place.TIE: " tie", None: ""}


def energy(row: Mapping[str, Any], column: str) -> str:
    return format_joules(row[column], row["energy_source"], row["energy_note"])


def print_results(sessions: Sessions, output_format: str, file: TextIO | None = None) -> None:
    runs = [run for run in read_runs(sessions) if run.started]
    results = compare(runs)
    if output_format != "table":
        view = sessions.query("SELECT * FROM results ORDER BY run_id")
        print_rows(view.columns, view.rows, output_format)
        for line in _cautions(results):
            say(line)
        return
    if not runs:
        print("No run has started in this session.", file=file)
        return
    tasks = metrics.tasks_among(run["task"] for run in runs)
    lines = _print_tables(runs, results, tasks, file or sys.stdout)
    commands = [] if results.rows else [row for group in results.groups for row in group.rows]
    if repeated := any(len(row.runs) > 1 for row in commands):
        lines += _print_means(results, commands, tasks[0], file or sys.stdout)
    answers = _answers(results, tasks) if results.rows or repeated else []
    undone = sessions.query(f"FROM warnings WHERE kind IN {_UNDONE}").records()
    lines += [*_footnotes(runs), *_failures(runs, sessions), *warning_lines(undone)]
    for block in (lines, [*_cautions(results)], answers):
        for line in ("", *block) if block else ():
            print(text.printable(line), file=file)


def _answers(results: Results, tasks: list[str]) -> list[str]:
    """The leaders on each dataset, and last the line that the console ends a plan with."""
    cost = ENERGY if any(row.mean(ENERGY) is not None for row in results.rows) else TIME
    contested = (*map(metrics.headline, tasks), cost)
    lines = [line for metric in contested for line in leaders(results.by_dataset, metric)]
    summaries = summarise(results)
    return [*lines, *studied_model_lines(summaries), f"Answer: {answer_line(summaries)}"]


def say_unmeasured(sessions: Sessions) -> None:
    """For output that may hold joules without the column that says what they are."""
    for (source,) in sessions.query("SELECT DISTINCT source FROM meters ORDER BY source").rows:
        if label := kind_of(source).label:
            say(f"Note: figures with energy_source '{source}' are {label.word}, not measured.")


def warning_line(warning: Record) -> str:
    about = ", ".join(filter(None, (warning["dataset"], warning["variant"])))
    return f"Warning{f' ({about})' if about else ''}: {warning['message']}"


def warning_lines(warnings: Iterable[Record]) -> list[str]:
    """Rows of the view `warnings`, those that are alike said once."""
    return [
        f"Warning{f' ({merged.subject})' if merged.subject else ''}: {merged.message}"
        for merged in merge_warnings(warnings)
    ]


def _run_cells(runs: list[Run]) -> Cells:
    def each(cell: Callable[[Run], str | None]) -> list[str | None]:
        return [cell(run) for run in runs]

    # A command's variant is its whole line, and the row order has a column of its own.
    named = [
        run | {"row_order": None} | ({"variant": run.model} if _is_command(run) else {})
        for run in runs
    ]
    samples = conditions.differing(runs, [conditions.BY_NAME[name] for name in ("split", "repeat")])
    return {
        "run": each(lambda run: str(run["run_id"])),
        "dataset": each(_dataset),
        "model": [str(label) for label in label_runs(named)],
        "seed": each(partial(_plain, "seed")),
        **{condition.name: each(partial(_plain, condition.name)) for condition in samples},
        "order": each(lambda run: run["row_order"]),
        "status": each(lambda run: run["status"]),
        "segs": each(_segments),
        **{metric.short: each(partial(_figure, metric)) for metric in _HEADLINES},
        "note": each(lambda run: "disturbed" if run["disturbed"] else ""),
    }


def _mean_cells(results: Results, rows: list[VariantResult], task: str) -> Cells:
    def counts(name: str) -> list[str | None]:
        found = [getattr(row, name) for row in rows]
        return [str(count) if max(found) > (name != "disturbed") else None for count in found]

    return {
        "dataset": [_dataset(row.first) for row in rows],
        "model": [row.label for row in rows],
        **{name: counts(name) for name in (*_SAMPLES, "disturbed")},
        **{
            metric.short: [_mean(results, row, metric) for row in rows]
            for metric in (metrics.headline(task), metrics.loss_of(task), TIME, ENERGY, LEAKAGE[0])
        },
    }


def _mean(results: Results, row: VariantResult, metric: Metric) -> str | None:
    if row.mean(metric) is None:
        return None
    cell = " ".join(
        filter(None, [wording.interval_text(row.interval(metric), metric.show), metric.unit])
    )
    if metric.uses_energy:
        label = kind_of(row.first["energy_source"]).label
        cell += (f" {label.short}" if label else "") + "*" * bool(row.energy_note)
    return cell + _STARS[None if metric in LEAKAGE else results.place(row, metric)]


def _is_command(run: Run) -> bool:
    return run["kind"] == RunKind.MEASURE and run["dataset"] is None


def _dataset(run: Run) -> str | None:
    return run["dataset"] and wording.dataset_name(run)


def _plain(column: str, run: Run) -> str | None:
    return None if run[column] is None else str(run[column])


def _segments(run: Run) -> str | None:
    if run["kind"] == RunKind.STREAM:
        return f"{run['segments']}/{run['planned_segments']}"
    return str(run["segments"]) if run["segments"] else None


def _figure(metric: Metric, run: Run) -> str | None:
    """None where the run could not have had this figure."""
    value = run[metric.key]
    if metric is TIME:
        return text.duration(value)
    if metric.fold is Fold.COST:
        return None if value is None and metric is NET_ENERGY else energy(run, metric.key)
    expected = run["kind"] == RunKind.STREAM and metric.applies_to(run["task"])
    return metric.show(value) if value is not None or (expected and metric.headline) else None


def _print_tables(runs: list[Run], results: Results, tasks: list[str], file: TextIO) -> list[str]:
    """Each task has tables of its own. Gives the lines that belong under them all."""
    lines = []
    for task in tasks:
        own = [run for run in runs if (run["task"] or tasks[0]) == task]
        rows = [row for row in results.rows if row.first["task"] == task]
        if len(tasks) > 1:
            print("\n" * (task != tasks[0]) + task.title(), file=file)
        lines += _print_runs(own, f"{task} run" if len(tasks) > 1 else "run", file)
        if any(len(row.runs) > 1 for row in rows):
            lines += [*_print_means(results, rows, task, file), *_stated_errors(results)]
    return list(dict.fromkeys(lines))


def _print_runs(runs: list[Run], noun: str, file: TextIO) -> list[str]:
    """Gives the lines on what was left out."""
    shown = {name: cells for name, cells in _run_cells(runs).items() if any(cells)}
    shared, hidden = _narrow(shown, _SPARE, file)
    right = [index for index, name in enumerate(shown) if name not in _NAMES]
    print_table(list(shown), zip(*shown.values(), strict=True), right=right, file=file)
    lines = [f"Every {noun}: {', '.join(shared)}."] if shared else []
    return lines + [f"A wider terminal, or --format csv, adds {', '.join(hidden)}."] * bool(hidden)


def _print_means(results: Results, rows: list[VariantResult], task: str, file: TextIO) -> list[str]:
    shown = {name: each for name, each in _mean_cells(results, rows, task).items() if any(each)}
    spare = [metrics.loss_of(task).short, TIME.short, "disturbed", *_SAMPLES, LEAKAGE[0].short]
    _, hidden = _narrow(shown, spare, file)
    print("\nMeans, with 95% intervals (★ leads)", file=file)
    print_table(list(shown), zip(*shown.values(), strict=True), file=file)
    return [f"The view `means` adds {', '.join(hidden)}."] if hidden else []


def _narrow(table: Cells, spare: list[str], file: TextIO) -> tuple[list[str], list[str]]:
    """Takes columns out until it fits a terminal. Gives what all rows shared, and what is lost."""
    room = os.get_terminal_size(file.fileno()).columns if file.isatty() else 0

    def too_wide() -> bool:
        widths = (max(len(cell or "") for cell in (name, *cells)) for name, cells in table.items())
        return 0 < room < sum(width + 2 for width in widths) - 2

    shared, hidden = [], []
    for name in ("order", "seed", "segs", "status", "dataset"):
        if too_wide() and len(set(table.get(name, ()))) == 1:
            shared.append(f"{name} {table.pop(name)[0]}")
    for name in spare:
        if too_wide() and name in table:
            del table[name]
            hidden.append(name)
    return shared[::-1], hidden


def _stated_errors(results: Results) -> Iterator[str]:
    runs = {row.first["energy_source"]: row.first for row in results.rows}
    for source, run in runs.items():
        if stated := wording.stated_error(run):
            yield f"The intervals are the scatter of runs. Stated error of {source}: {stated}."


def _footnotes(runs: list[Run]) -> Iterator[str]:
    sources = sorted({run["energy_source"] for run in runs if run["energy_source"]})
    labels = {source: kind_of(source).label for source in sources}
    named = [f"{s} ({label.word}, not measured)" if label else s for s, label in labels.items()]
    yield f"Energy source: {', '.join(named)}."
    streamed = {run["task"] for run in runs if run["kind"] == RunKind.STREAM}
    yield from (legend for task, legend in _LEGENDS.items() if task in streamed)
    if any(run[m.key] is not None for run in runs for m in METRICS if m.fold is Fold.NETSCORE):
        yield "NetScore-T rewards a model that costs almost nothing, whatever it learns."
    if any(run[metric.key] is not None for run in runs for metric in LEAKAGE):
        terms = "; ".join(f"{metric.short}: {metric.name}" for metric in LEAKAGE)
        yield f"{terms}. Low figures are no guarantee. The view `leakage` has intervals and ages."
    if len(sources_in(sources)) > 1:
        yield "Warning: joules and NetScore-T from different kinds of meter do not compare."
    if marks := marks_in(run["energy_note"] for run in runs if run["joules"] is not None):
        yield f"* Includes {' or '.join(map(meaning_of, marks))}: see energy_note in `phases`."
    if any(run["decision"] == "balanced" for run in runs):
        yield "With --decision balanced where the `decision` column of `results` says so."
    if temporal := [run for run in runs if run["protocol"] == "temporal"]:
        delays = sorted({run["delay"] for run in temporal})
        delay = f" with delay {listed(delays)}" * any(delays)
        where = listed(dict.fromkeys(map(wording.dataset_name, temporal)))
        yield f"Temporal protocol{delay} on {where}: scores are pooled over all predicted rows."


def _failures(runs: list[Run], sessions: Sessions) -> Iterator[str]:
    errors: dict[str, list[int]] = {}
    for run in runs:
        if run["error"]:
            errors.setdefault(run["error"], []).append(run["run_id"])
    for error, failed in errors.items():
        yield f"Run{'s' * (len(failed) > 1)} {listed(failed, 20)} failed: {error}"
    if any(run["traceback"] for run in runs):
        path = shlex.quote(str(sessions.files[0].path))
        yield f"`labconsole --replay {path} --traceback` shows where."


def _cautions(results: Results) -> Iterator[str]:
    for line in (
        *verdicts.unbeaten_baselines(results),
        *verdicts.contradictions(results),
        *verdicts.disturbance(results.rows),
    ):
        yield f"Warning: {line}"
