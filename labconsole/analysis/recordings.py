"""Reads the data frames that a report needs beside its runs."""

from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from labconsole.metrics import BY_KEY, SEGMENT_METRICS
from labconsole.results.load import RUNS_SQL, read_datasets, read_runs, select
from labconsole.results.logged import CURVES, OWN_PHASES
from labconsole.results.options import ReportOptions
from labconsole.results.run import Run
from labconsole.session.events import DatasetAdded
from labconsole.session.reading.reader import Sessions

_SEGMENT_FIGURES = [*(metric.key for metric in SEGMENT_METRICS), "train_rows", "retrained"]
# Part of a run's energy would pass for all of it, so one unknown segment voids the run's.
_SEGMENTS = f"""
SELECT
    session, run_id, segment, {", ".join(f"s.{key}::DOUBLE AS {key}" for key in _SEGMENT_FIGURES)},
    train_seconds + infer_seconds AS seconds,
    CASE WHEN bool_and(weighted_joules IS NOT NULL) OVER (PARTITION BY session, run_id)
        THEN sum(weighted_joules) OVER (PARTITION BY session, run_id ORDER BY segment)
    END AS cumulative_joules
FROM segments AS s ORDER BY session, run_id, segment
"""
# Each run's last value of each name, as `results` takes those that labconsole knows.
_UNDECLARED = f"name NOT IN ({', '.join(map(repr, BY_KEY))})"
_LOGGED = f"""
SELECT session, run_id, name, value FROM scores JOIN queue USING (session, run_id)
WHERE kind = 'measure' OR {_UNDECLARED}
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
_PRESENT = f"""
SELECT
    EXISTS (FROM segment_scores WHERE note IS NOT NULL),
    EXISTS (FROM runs WHERE kind = 'measure') OR EXISTS (FROM score_values WHERE {_UNDECLARED}),
    EXISTS (FROM second_energy), EXISTS (FROM leakage_figures)
"""
_DATASET_COLUMNS = ["session", "name", *(field.name for field in fields(DatasetAdded))]
_KEY = ["session", "run_id"]


@dataclass(frozen=True, eq=False)
class Recordings:
    """In each frame `dataset` is a label that no other stream has."""

    selected: list[Run]  # of every kind and status, after the filters
    runs: pd.DataFrame  # the same runs
    searches: pd.DataFrame  # the runs of kind tune, whatever the filters
    segments: pd.DataFrame  # these five are keyed by uid
    segment_notes: pd.DataFrame
    trials: pd.DataFrame
    leakage: pd.DataFrame
    logged: pd.DataFrame  # the scores that users' own runs and models logged
    curves: pd.DataFrame  # every value of those that were logged more than once
    phases: pd.DataFrame  # the totals of those runs' named phases
    spent: pd.DataFrame
    side_by_side: pd.DataFrame  # the phases that a second meter recorded too
    datasets: pd.DataFrame
    warnings: pd.DataFrame
    annotations: pd.DataFrame
    gaps: pd.DataFrame
    meters: pd.DataFrame
    openings: pd.DataFrame
    copies: int  # runs passed over because another file holds them too
    live: list[str]  # the files that are still being recorded


def read_recordings(sessions: Sessions, options: ReportOptions) -> Recordings:
    sessions.weigh(options.alpha, net=options.net)
    every = read_runs(sessions)
    selected, unique = select(every, options), _frame_of(every, sessions)
    runs = unique[unique["uid"].isin({run.uid for run in selected})]

    def by_uid(sql: str, owners: pd.DataFrame) -> pd.DataFrame:
        return sessions.frame(sql).merge(owners[[*_KEY, "uid"]], on=_KEY).drop(columns=_KEY)

    def of_used_files(sql: str) -> pd.DataFrame:
        frame = sessions.frame(sql)
        return frame[frame["session"].isin(runs["session"])]

    [(noted, logged, doubled, audited)] = sessions.query(_PRESENT).rows
    nothing = pd.DataFrame({"uid": []})
    datasets = pd.DataFrame(read_datasets(sessions), columns=_DATASET_COLUMNS)
    return Recordings(
        selected=selected,
        runs=runs,
        searches=unique[unique["kind"] == "tune"],
        segments=by_uid(_SEGMENTS, runs),
        segment_notes=by_uid(_NOTES, runs) if noted else nothing,
        leakage=by_uid(_LEAKAGE, runs) if audited else nothing,
        logged=by_uid(_LOGGED, runs) if logged else nothing,
        curves=by_uid(CURVES, runs) if logged else nothing,
        phases=by_uid(OWN_PHASES, runs) if logged else nothing,
        spent=of_used_files("FROM spent"),
        side_by_side=_of_runs(of_used_files(_SIDE_BY_SIDE), runs) if doubled else nothing,
        trials=by_uid("SELECT session, run_id, trial, state, value FROM trials", unique),
        datasets=datasets[datasets["dataset"].isin(runs["dataset"])].astype({"task_id": "Int64"}),
        warnings=_about(of_used_files("SELECT * FROM notices ORDER BY t_us"), runs),
        annotations=_of_runs(of_used_files("FROM annotations WHERE NOT undone"), runs),
        gaps=of_used_files("SELECT * FROM gaps"),
        meters=of_used_files("SELECT * FROM meters ORDER BY session, t_us"),
        openings=of_used_files("SELECT * FROM openings ORDER BY session, t_us"),
        copies=sum(run["copies"] for run in selected),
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


def _frame_of(runs: list[Run], sessions: Sessions) -> pd.DataFrame:
    """DuckDB makes the frame, because it knows the type of a column that has no value."""
    types = {
        "session": "str",
        "run_id": "int64",
        "dataset": "str",
        "name": "str",
        "task_id": "Int64",
    }
    names = pd.DataFrame([[run[name] for name in types] for run in runs], columns=list(types))
    frame = sessions.frame(RUNS_SQL).drop(columns=["dataset", "task_id"])
    return frame.merge(names.astype(types), on=_KEY).replace({"meter_settings": {"": "default"}})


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
    columns = ["kind", "message", "details", *of_a_run]
    return pd.concat([part.reindex(columns=columns).astype(object) for part in parts])
