"""Makes `Run`s from session files, or from the totals that the console keeps in memory."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from labconsole.errors import LabError, suggest
from labconsole.metrics import METRICS
from labconsole.results.datasets import identify_datasets
from labconsole.results.options import ReportOptions
from labconsole.results.run import Run, grouped
from labconsole.session.enums import Status

if TYPE_CHECKING:
    from labconsole.session.events import DatasetAdded
    from labconsole.session.live.totals import RunTotals
    from labconsole.session.reading.reader import Sessions

_FIGURES = (
    *(metric.key for metric in METRICS),
    *("train_joules", "infer_joules", "weighted_joules", "cpu_seconds"),
)
# A run in an old session may have been resumed on another meter or host. It then names them all.
RUNS_SQL = f"""
WITH billed AS (
    SELECT
        p.session, p.run_id,
        array_to_string(list_sort(list(DISTINCT p.energy_source)), ',') AS energy_source,
        array_to_string(list_sort(list(DISTINCT m.host)), ',') AS host,
        bool_or(p.t_end IS NULL) AS cut_short,
        sum(p.joules) FILTER (len(p.energy_flags) > 0) AS flagged_joules
    FROM phases AS p JOIN meters AS m USING (session, meter_id)
    WHERE p.billed AND NOT p.superseded
    GROUP BY ALL
)
SELECT
    q.* REPLACE (
        coalesce(b.energy_source, q.energy_source) AS energy_source,
        coalesce(b.host, q.host) AS host
    ),
    coalesce(b.cut_short, false) AS cut_short, coalesce(r.segments, 0) AS segments, r.energy_note,
    r.energy_flags, b.flagged_joules, coalesce(f.fits, 0) AS fits,
    {", ".join(f"r.{column}::DOUBLE AS {column}" for column in _FIGURES)}
FROM queue AS q
LEFT JOIN results AS r USING (session, run_id)
LEFT JOIN billed AS b USING (session, run_id)
LEFT JOIN (
    SELECT session, run_id, count(*) AS fits FROM finished_segments WHERE retrained GROUP BY ALL
) AS f USING (session, run_id)
LEFT JOIN (SELECT session, min(unix_us) AS began FROM openings GROUP BY session) USING (session)
ORDER BY began, q.session, q.run_id
"""
_SUMS = "SELECT session, run_id, list(sums ORDER BY segment) FROM block_sums GROUP BY ALL"
# Planning a view costs more than asking whether it could have rows.
_ANY_SERVING = "FROM serving_rounds LIMIT 1"
_OF_THE_DATASET = ("dataset", "name", "task_id", "summary")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(\[]*[)\]])")
_RUN_OF_TOTALS: WeakKeyDictionary[RunTotals, Run] = WeakKeyDictionary()


def read_datasets(sessions: Sessions) -> list[dict[str, Any]]:
    return identify_datasets(sessions.query("FROM datasets ORDER BY session, t_us").records())


def read_runs(sessions: Sessions) -> list[Run]:
    """Reads the runs of every kind and status, oldest first.

    A run that several files hold comes once, from the copy that got furthest. Its column `copies`
    counts the others. The column `serving` holds its rows of that view.
    """
    datasets = {(row["session"], row["dataset_id"]): row for row in read_datasets(sessions)}
    sums = {(session, run): texts for session, run, texts in sessions.query(_SUMS).rows}
    served = sessions.query("FROM serving").records() if sessions.query(_ANY_SERVING).rows else []
    serving = grouped(served, lambda row: (row["session"], row["run_id"]))
    rows = sessions.query(RUNS_SQL).records()
    for copies in grouped(rows, lambda row: row["uid"]).values():
        row = max(copies, key=_progress)
        row |= _of_dataset(datasets.get((row["session"], row["dataset_id"]), {}))
        key = row["session"], row["run_id"]
        row |= {"block_sums": sums.get(key), "serving": serving.get(key), "copies": len(copies) - 1}
    return [Run.of(row) for row in rows if "copies" in row]


def live_runs(results: Sequence[RunTotals]) -> list[Run]:
    """Gives a run for each of the totals. Unchanged totals give the same object again."""
    loaded = {
        totals.run.dataset.dataset_id: totals.run.dataset
        for totals in results
        if totals.run.dataset
    }
    datasets = _identify_live(tuple(loaded[number] for number in sorted(loaded)))
    runs = []
    for totals in results:
        dataset, run = datasets.get(totals.run.queued.dataset_id, {}), _RUN_OF_TOTALS.get(totals)
        if run is None or run.dataset != dataset.get("dataset"):
            columns = _of_dataset(dataset) | {"attempts": int(totals.started)}
            columns["serving"] = [
                {"batch": each.batch, "latency_median": each.median_seconds}
                for each in totals.serving
            ]
            run = _RUN_OF_TOTALS[totals] = Run.of(totals.row | columns)
        runs.append(run)
    return runs


def select(runs: Sequence[Run], options: ReportOptions) -> list[Run]:
    """Keeps the runs that --datasets and --models ask for."""

    def model_names(run: Run) -> tuple[str, ...]:
        # "imlp" is all of its variants, and "imlp ()" the one with no setting changed.
        return run.model, f"{run.model} ()" if run.variant == run.model else run.variant

    if not runs:
        raise LabError("These sessions hold no runs. Record some with `labconsole run`.")
    on_datasets = _matching("dataset", options.datasets, runs, lambda r: (r.dataset, r["name"]))
    of_models = set(_matching("model", options.models, runs, model_names))
    if not (kept := [run for run in on_datasets if run in of_models]):
        raise LabError("No run is of those models on those datasets. Widen --models or --datasets.")
    return kept


def _matching(
    noun: str, wanted: Iterable[str], runs: Sequence[Run], names_of: Callable[[Run], tuple]
) -> list[Run]:
    known = dict.fromkeys(name for run in runs for name in names_of(run) if name)
    names = [
        name
        for given in wanted
        for name in (
            [given] if given in known else map(str.strip, _COMMA_OUTSIDE_BRACKETS.split(given))
        )
    ]
    for name in names:
        if name not in known:
            choices = [choice for choice in known if not choice.endswith(" ()")]
            raise LabError(f"These sessions have no {noun} {name!r}. {suggest(name, choices)}")
    return [run for run in runs if not names or any(name in names for name in names_of(run))]


def _progress(row: dict[str, Any]) -> tuple[bool, bool, int, float]:
    """A run that is excluded in one file stays so, whatever its copies say."""
    status = row["status"]
    return status == Status.EXCLUDED, status == Status.DONE, row["segments"], row["seconds"] or 0.0


def _of_dataset(dataset: dict[str, Any]) -> dict[str, Any]:
    return {column: dataset.get(column) for column in _OF_THE_DATASET}


@lru_cache(maxsize=4)
def _identify_live(loaded: tuple[DatasetAdded, ...]) -> dict[int | None, dict[str, Any]]:
    return {row["dataset_id"]: row for row in identify_datasets(map(asdict, loaded))}
