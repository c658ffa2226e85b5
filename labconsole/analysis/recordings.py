"""Reads what a report needs from its sessions, once for each run, and applies the filters."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from labconsole.analysis.datasets import identify_datasets
from labconsole.analysis.options import ReportOptions
from labconsole.errors import LabError, suggest
from labconsole.session.reader import Sessions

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
_SCORES = [
    *("balanced_accuracy", "f1_macro", "log_loss", "auc_roc", "prequential_accuracy"),
    *("backward_transfer", "forgetting", "state_bytes"),
]
_RUN_FIGURES = [*_SCORES, "seconds", "joules", "net_joules", "netscore_ba", "netscore_ll"]
_SEGMENT_FIGURES = [
    *_SCORES,
    "train_rows",
    *(f"{p}_{unit}" for p in ("train", "infer") for unit in ("seconds", "joules", "net_joules")),
]
_KEY = ["session", "run_id"]
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(\[]*[)\]])")


@dataclass(frozen=True, eq=False)
class Recordings:
    """In each frame `dataset` is a label that no other stream has."""

    runs: pd.DataFrame  # of every kind and status, after the filters
    searches: pd.DataFrame  # the runs of kind tune, whatever the filters
    segments: pd.DataFrame  # these two are keyed by uid
    trials: pd.DataFrame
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
    runs = _filter(unique, options)

    def by_uid(sql: str, owners: pd.DataFrame) -> pd.DataFrame:
        return sessions.frame(sql).merge(owners[[*_KEY, "uid"]], on=_KEY).drop(columns=_KEY)

    def of_used_files(sql: str) -> pd.DataFrame:
        frame = sessions.frame(sql)
        return frame[frame["session"].isin(runs["session"])]

    figures = _as_floats("s", _SEGMENT_FIGURES)
    datasets = datasets.rename(columns={"dataset": "name", "label": "dataset"})
    return Recordings(
        runs=runs,
        searches=unique[unique["kind"] == "tune"],
        segments=by_uid(f"SELECT session, run_id, segment, {figures} FROM segments AS s", runs),
        trials=by_uid("SELECT session, run_id, trial, state, value FROM trials", unique),
        datasets=datasets[datasets["dataset"].isin(runs["dataset"])],
        warnings=_about(of_used_files("SELECT * FROM notices ORDER BY t_us"), runs),
        gaps=of_used_files("SELECT * FROM gaps"),
        meters=of_used_files("SELECT * FROM meters ORDER BY session, t_us"),
        openings=of_used_files("SELECT * FROM openings ORDER BY session, t_us"),
        copies=int(found["uid"].isin(runs["uid"]).sum()) - len(runs),
        live=[file.name for file in sessions.files if file.live],
    )


def _as_floats(table: str, columns: Iterable[str]) -> str:
    return ", ".join(f"{table}.{column}::DOUBLE AS {column}" for column in columns)


def _about(notices: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """The notices about these runs, their datasets or their sessions, with names for each."""
    of_run = notices["run_id"].notna()
    of_dataset = ~of_run & notices["dataset_id"].notna()
    streams = runs[["session", "dataset_id", "dataset"]].dropna().drop_duplicates()
    parts = [
        notices[~of_run & ~of_dataset],
        notices[of_dataset].merge(streams, on=["session", "dataset_id"]),
        notices[of_run].merge(runs[[*_KEY, "dataset", "variant"]], on=_KEY),
    ]
    columns = ["session", "kind", "message", "dataset", "variant"]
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
