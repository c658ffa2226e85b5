"""These checks find damage: empty cells, missing rows, and text that is not JSON.

Code that reads events can then rely on their declared types.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields

import duckdb

from labconsole.session.events import STORED_EVENTS, EpochFinished, ScoreLogged
from labconsole.session.format import literal, tables

_JSON_OBJECTS = (
    *(("openings", "environment"), ("meters", "environment"), ("meters", "check_outcome")),
    *(("datasets", "summary"), ("runs", "settings"), ("trial_scores", "settings")),
)
# A table, its column, and the table in which that must have a row.
_REFERENCES = (
    ("runs", "dataset_id", "datasets"),
    ("attempts", "run_id", "runs"),
    ("attempts", "meter_id", "meters"),
    ("endings", "run_id", "runs"),
    ("segment_scores", "run_id", "attempts"),
    ("trial_scores", "run_id", "runs"),
    ("phase_starts", "run_id", "runs"),
    ("phase_ends", "phase_id", "phase_starts"),
    ("stretches", "stretch_id", "channels"),
)
_IDS = (
    *(("runs", "run_id"), ("datasets", "dataset_id"), ("meters", "meter_id")),
    *(("phase_starts", "phase_id"), ("phase_ends", "phase_id"), ("phase_energy", "phase_id")),
)
_LATEST_US = 10**17  # the year 5138 by the wall clock, and far inside what arithmetic can hold


def faults(connection: duckdb.DuckDBPyConnection) -> dict[str, str]:
    """Return the first fault of each damaged session."""
    checks = (
        f"SELECT DISTINCT session, {number} AS number, {literal(fault)} AS fault FROM {rows}"
        for number, (rows, fault) in enumerate(_checks())
    )
    sql = f"SELECT session, arg_min(fault, number) FROM ({' UNION ALL '.join(checks)}) GROUP BY 1"
    with connection.cursor() as cursor:
        with suppress(duckdb.Error):  # it would take longer than the checks themselves
            cursor.execute("PRAGMA disable_optimizer")
        try:
            return dict(cursor.execute(sql).fetchall())
        finally:
            with suppress(duckdb.Error):
                cursor.execute("PRAGMA enable_optimizer")


def _checks() -> Iterator[tuple[str, str]]:
    for table, columns in _required().items():
        wrong = [f'"{column}" IS NULL' for column in columns]
        times = (column for column in columns if column.endswith("_us"))
        wrong += [f"{time} NOT BETWEEN -{_LATEST_US} AND {_LATEST_US}" for time in times]
        yield f"{table} WHERE {' OR '.join(wrong)}", f"a row of {table} lacks a time or a value"
    for table, column in _JSON_OBJECTS:
        wrong_text = f"NOT (json_valid({column}) AND starts_with({column}, '{{'))"
        yield f"{table} WHERE {wrong_text}", f"{table}.{column} is not a JSON object"
    for table, column, other in _REFERENCES:
        rows = f"{table} ANTI JOIN {other} USING (session, {column}) WHERE {column} IS NOT NULL"
        yield rows, f"{other} lacks a row that {table} refers to"
    for table, column in _IDS:
        yield f"{table} GROUP BY session, {column} HAVING count(*) > 1", f"{table} has a row twice"
    backward = "phase_starts AS s JOIN phase_ends AS e USING (session, phase_id)"
    yield f"{backward} WHERE e.t_us <= s.t_us", "a phase ends before it starts"


def _required() -> dict[str, list[str]]:
    required = {
        kind.table: [
            field.name
            for field in fields(kind)
            if field.name in tables()[kind.table] and not str(field.type).endswith("| None")
        ]
        for kind in STORED_EVENTS
    }
    required[ScoreLogged.table].append("pooled")
    del required[EpochFinished.table]  # it is not copied, and its readers pass over such rows
    required["stretches"] = list(tables()["stretches"])
    required["channels"] = [name for name in tables()["channels"] if name != "volts_scale"]
    return required
