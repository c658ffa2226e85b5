"""Reads what a report needs from its sessions, once for each run, and applies the filters."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from labconsole.analysis.datasets import identify_datasets
from labconsole.errors import LabError, suggest
from labconsole.metrics import METRICS, SEGMENT_METRICS
from labconsole.results.load import read_block_sums
from labconsole.results.options import ReportOptions
from labconsole.session.reading.reader import Sessions

_RUNS = """
WITH spent AS (
    SELECT
        p.session, p.run_id,
        array_to_string(list_sort(list(DISTINCT p.energy_source)), ',') AS energy_source,
        array_to_string(list_sort(list(DISTINCT m.host)), ',') AS host,
        bool_or(p.t_end IS NULL) AS cut_short
    FROM phases AS p JOIN meters AS m USING (session, meter_id)
    WHERE p.billed AND NOT p.superseded
    GROUP BY ALL
)
SELECT
    q.* REPLACE (
        coalesce(s.energy_source, q.energy_source) AS energy_source,
        CASE WHEN q.meter_settings = '' THEN 'default' ELSE q.meter_settings END AS meter_settings,
        coalesce(s.host, q.host) AS host
    ),
    coalesce(s.cut_short, false) AS cut_short, coalesce(r.segments, 0) AS segments, r.energy_note,
    {figures}
FROM queue AS q
LEFT JOIN results AS r USING (session, run_id)
LEFT JOIN spent AS s USING (session, run_id)
LEFT JOIN (SELECT session, min(unix_us) AS began FROM openings GROUP BY session) USING (session)
ORDER BY began, q.session, q.run_id
"""
_RUN_FIGURES = [*(metric.key for metric in METRICS), "train_joules", "infer_joules"]
_SEGMENT_FIGURES = [
    *(metric.key for metric in SEGMENT_METRICS),
    *("train_rows", "retrained"),
    *(f"{p}_{unit}" for p in ("train", "infer") for unit in ("seconds", "joules", "net_joules")),
]
# Each run's last value of each name, as `results` takes those that labconsole knows.
_LOGGED = """
SELECT session, run_id, name, value FROM scores JOIN queue USING (session, run_id)
WHERE kind = 'measure'
QUALIFY row_number() OVER (
    PARTITION BY session, run_id, name ORDER BY pooled DESC, segment DESC NULLS FIRST, t DESC
) = 1
"""
_NOTES = """
SELECT session, run_id, note, list(segment ORDER BY segment) AS segments FROM segments
WHERE note IS NOT NULL GROUP BY ALL
"""
_SIDE_BY_SIDE = """
SELECT * FROM side_by_side WHERE NOT superseded AND joules IS NOT NULL AND second_joules IS NOT NULL
"""
_LEAKAGE = "SELECT * EXCLUDE (uid, dataset, model) FROM leakage"
# Planning a view costs more than asking whether it could have rows.
_PRESENT = """
SELECT
    EXISTS (FROM segment_scores WHERE note IS NOT NULL), EXISTS (FROM serving_rounds),
    EXISTS (FROM runs WHERE kind = 'measure'), EXISTS (FROM second_energy),
    EXISTS (FROM leakage_figures)
"""
_KEY = ["session", "run_id"]
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(\[]*[)\]])")


@dataclass(frozen=True, eq=False)
class Recordings:
    """In each frame `dataset` is a label that no other stream has."""

    runs: pd.DataFrame  # of every kind and status, after the filters
    searches: pd.DataFrame  # the runs of kind tune, whatever the filters
    segments: pd.DataFrame  # these six are keyed by uid
    segment_notes: pd.DataFrame
    trials: pd.DataFrame
    serving: pd.DataFrame
    leakage: pd.DataFrame
    logged: pd.DataFrame  # the scores of users' own runs
    side_by_side: pd.DataFrame  # the phases that a second meter recorded too
    plans: pd.DataFrame
    datasets: pd.DataFrame
    warnings: pd.DataFrame
    gaps: pd.DataFrame
    meters: pd.DataFrame
    openings: pd.DataFrame
    copies: int  # runs passed over because another file holds them too
    live: list[str]  # the files that are still being recorded


def read_recordings(sessions: Sessions, options: ReportOptions) -> Recordings:
    found = sessions.frame(_RUNS.format(figures=_as_floats("r", _RUN_FIGURES)))
    if found.empty:
        raise LabError("These sessions hold no runs. Record some with `labconsole run`.")
    datasets = identify_datasets(sessions.frame("SELECT * FROM datasets ORDER BY session, t_us"))
    labels = datasets[["session", "dataset_id", "label", "task_id"]]
    found = found.drop(columns="task_id").merge(labels, "left", ["session", "dataset_id"])
    found = found.rename(columns={"dataset": "name", "label": "dataset"})

    # Of a run's copies, the one that got furthest counts.
    progress = found.assign(done=found["status"] == "done")
    order = progress.sort_values(["done", "segments", "seconds"], ascending=False, kind="stable")
    unique = found.loc[order.drop_duplicates("uid").index].sort_index()
    runs, sums = _filter(unique, options), read_block_sums(sessions)
    keys = zip(runs["session"], runs["run_id"], strict=True)
    runs = runs.assign(block_sums=pd.Series(map(sums.get, keys), runs.index, object))

    def by_uid(sql: str, owners: pd.DataFrame) -> pd.DataFrame:
        return sessions.frame(sql).merge(owners[[*_KEY, "uid"]], on=_KEY).drop(columns=_KEY)

    def of_used_files(sql: str) -> pd.DataFrame:
        frame = sessions.frame(sql)
        return frame[frame["session"].isin(runs["session"])]

    [(noted, served, logged, doubled, audited)] = sessions.query(_PRESENT).rows
    nothing = pd.DataFrame({"uid": []})
    figures = _as_floats("s", _SEGMENT_FIGURES)
    datasets = datasets.rename(columns={"dataset": "name", "label": "dataset"})
    return Recordings(
        runs=runs,
        searches=unique[unique["kind"] == "tune"],
        segments=by_uid(f"SELECT session, run_id, segment, {figures} FROM segments AS s", runs),
        segment_notes=by_uid(_NOTES, runs) if noted else nothing,
        serving=by_uid("SELECT * EXCLUDE (uid, seed) FROM serving", runs) if served else nothing,
        leakage=by_uid(_LEAKAGE, runs) if audited else nothing,
        logged=by_uid(_LOGGED, runs) if logged else nothing,
        side_by_side=_of_runs(of_used_files(_SIDE_BY_SIDE), runs) if doubled else nothing,
        plans=of_used_files("SELECT * FROM plans"),
        trials=by_uid("SELECT session, run_id, trial, state, value FROM trials", unique),
        datasets=datasets[datasets["dataset"].isin(runs["dataset"])],
        warnings=_about(of_used_files("SELECT * FROM notices ORDER BY t_us"), runs),
        gaps=of_used_files("SELECT * FROM gaps"),
        meters=of_used_files("SELECT * FROM meters ORDER BY session, t_us"),
        openings=of_used_files("SELECT * FROM openings ORDER BY session, t_us"),
        copies=int(found["uid"].isin(runs["uid"]).sum()) - len(runs),
        live=[file.name for file in sessions.files if file.live],
    )


def as_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Its rows, with None for what is unknown."""
    names = list(frame.columns)
    cells = frame.to_numpy(dtype=object, copy=True)
    cells[pd.isna(cells)] = None
    return [dict(zip(names, row, strict=True)) for row in cells.tolist()]


def _of_runs(phases: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """The phases of these runs, and those of no run."""
    owned = phases.merge(runs[[*_KEY, "uid"]], "left", _KEY)
    return owned[owned["uid"].notna() | owned["run_id"].isna()]


def _as_floats(table: str, columns: Iterable[str]) -> str:
    return ", ".join(f"{table}.{column}::DOUBLE AS {column}" for column in columns)


def _about(notices: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """The notices about these runs, their datasets or their sessions, with names for each."""
    of_run = notices["run_id"].notna()
    of_dataset = ~of_run & notices["dataset_id"].notna()
    streams = runs[["session", "dataset_id", "dataset", "generated"]]
    streams = streams.dropna(subset="dataset").drop_duplicates()
    of_a_run = [*_KEY, "dataset", "generated", "variant", "seed", "energy_source"]
    parts = [
        notices[~of_run & ~of_dataset],
        notices[of_dataset].merge(streams, on=["session", "dataset_id"]),
        notices[of_run].merge(runs[of_a_run], on=_KEY),
    ]
    columns = ["kind", "message", *of_a_run]
    return pd.concat([part.reindex(columns=columns).astype(object) for part in parts])


def _filter(runs: pd.DataFrame, options: ReportOptions) -> pd.DataFrame:
    # "imlp" is all of its variants, and "imlp ()" the one with no setting changed.
    unchanged = (runs["model"] + " ()").where(runs["variant"] == runs["model"])
    kept = _matching("dataset", options.datasets, [runs["dataset"], runs["name"]])
    kept &= _matching("model", options.models, [runs["model"], runs["variant"], unchanged])
    if not kept.any():
        raise LabError("No run is of those models on those datasets. Widen --models or --datasets.")
    return runs[kept]


def _matching(what: str, wanted: Iterable[str], columns: list[pd.Series]) -> pd.Series:
    known = dict.fromkeys(name for column in columns for name in column.dropna())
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
            raise LabError(f"These sessions have no {what} {name!r}. {suggest(name, choices)}")
    return pd.concat([column.isin(names) for column in columns], axis=1).any(axis=1) | (not names)
