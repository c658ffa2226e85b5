"""These functions read back the events and samples that a session's listeners got live."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import fields
from itertools import pairwise
from operator import attrgetter
from typing import Any, TypeVar, cast

import duckdb
import numpy as np
from numpy.typing import NDArray

from labconsole.power.readings import Channel, Layout
from labconsole.session.boundary import incoming
from labconsole.session.events import (
    STORED_EVENTS,
    EpochFinished,
    Heartbeat,
    PlanAdded,
    PowerSamples,
    ScoreLogged,
    SegmentFinished,
    Stored,
)
from labconsole.session.format import literal
from labconsole.session.reading.attaching import SessionFile, damaged
from labconsole.session.reading.reader import Sessions

_Kind = TypeVar("_Kind", bound=Stored)
_CHUNK_SAMPLES = 32_768  # small enough for the arithmetic to stay in the CPU's cache


def read_events(
    sessions: Sessions, name: str | None = None, *, after_us: int = -1, epochs: bool = True
) -> list[Stored]:
    """Return one file's events in order, with only its closing heartbeats and its last."""
    kinds = [kind for kind in STORED_EVENTS if epochs or kind is not EpochFinished]
    events = [event for kind in kinds for event in read_table(sessions, kind, name, after_us)]
    return sorted(events, key=attrgetter("t_us"))


def read_table(
    sessions: Sessions, kind: type[_Kind], name: str | None = None, after_us: int = -1
) -> list[_Kind]:
    rows = f"{kind.table} WHERE session = {literal(sessions.file(name).name)}"
    wanted = f"t_us > {after_us:d}"
    if kind is SegmentFinished:
        return cast(list[_Kind], _segments(sessions, name, wanted))
    if kind is Heartbeat:
        wanted += f" AND (closed OR t_us = (SELECT max(t_us) FROM {rows}))"
    elif kind is ScoreLogged:
        wanted += " AND segment IS NULL"
    columns = ", ".join(f'"{field.name}"' for field in fields(kind))
    stored = sessions.query(f"SELECT {columns} FROM {rows} AND {wanted}").rows
    folder = sessions.file(name).path.resolve().parent
    return [incoming(kind(*row), folder) for row in stored]


def read_plans(sessions: Sessions) -> list[PlanAdded]:
    """Return every file's plans for the user to run, with paths from the current folder."""
    return [
        incoming(plan, file.path.resolve().parent, shown=True)
        for file in sessions.files
        for plan in read_table(sessions, PlanAdded, file.name)
    ]


def _segments(sessions: Sessions, name: str | None, wanted: str) -> list[SegmentFinished]:
    where = f"WHERE session = {literal(sessions.file(name).name)} AND {wanted}"
    scores: dict[tuple[int, int, int, bool], dict[str, float | None]] = defaultdict(dict)
    for run_id, attempt, segment, pooled, key, value in sessions.query(
        f"SELECT run_id, attempt, segment, pooled, name, value FROM score_values {where}"
    ).rows:
        scores[run_id, attempt, segment, pooled][key] = value
    segments = []
    for row in sessions.query(
        "SELECT t_us, run_id, attempt, segment, train_rows, validation_rows, epochs, retention, "
        f"retrained, note FROM segment_scores {where}"
    ).records():
        place = (row["run_id"], row["attempt"], row["segment"])
        segments.append(
            SegmentFinished(**row, scores=scores[*place, False], pooled=scores[*place, True])
        )
    return segments


def read_samples(
    sessions: Sessions,
    name: str | None = None,
    *,
    start_us: int | None = None,
    end_us: int | None = None,
    with_second: bool = False,
) -> Iterator[PowerSamples]:
    """Yield one file's samples in watts, a chunk at a time and in order for each meter.

    `with_second` adds those of a meter that was recorded beside the first.
    """
    file = sessions.file(name)
    stretches = _stretches(sessions, file)
    layouts = [layout for _, layout, _ in stretches.values()]
    readings = max((len(layout.channels) for layout in layouts), default=0)
    voltages = max((len(layout.channels) for layout in layouts if _has_volts(layout)), default=0)
    raw = [f"r{k}" for k in range(readings)] + [f"v{k}" for k in range(voltages)]
    raw = [f"coalesce({column}, 0)::INTEGER" for column in raw]
    columns = ", ".join(["t_us::BIGINT", "stretch_id::INTEGER", *raw])
    bounds = [(">=", start_us), ("<=", end_us)]
    within = " AND ".join(f"t_us {sign} {int(t)}" for sign, t in bounds if t is not None)
    sql = f"SELECT {columns} FROM {file.catalog}.main.samples WHERE {within or 'true'}"
    with sessions.execute(sql) as result:
        for chunk in _chunks(result):
            if any(column.null_count for column in chunk.columns):
                raise damaged(file.path, "a sample lacks its time or its stretch")
            # The arrays go through DLPack, since `to_numpy` imports pandas.
            arrays: list[NDArray[Any]] = [np.from_dlpack(column) for column in chunk.columns]
            t_us, stretch_ids, *values = arrays
            cuts = np.flatnonzero(stretch_ids[1:] != stretch_ids[:-1]) + 1
            for start, end in pairwise([0, *cuts, len(t_us)] if len(t_us) else []):
                stretch_id = int(stretch_ids[start])
                if stretch_id not in stretches:
                    raise damaged(file.path, "stretches lacks a row that samples refers to")
                meter_id, layout, second = stretches[stretch_id]
                if second and not with_second:
                    continue
                width = len(layout.channels)
                parts = [column[start:end] for column in values]
                watts = layout.channel_watts(
                    np.array(parts[:width]).T,
                    np.array(parts[readings:][:width]).T if _has_volts(layout) else None,
                )
                yield PowerSamples(meter_id, stretch_id, layout, t_us[start:end], watts, second)


def _chunks(result: duckdb.DuckDBPyRelation) -> Iterator[Any]:
    try:
        yield from result.to_arrow_reader(_CHUNK_SAMPLES)
    except OSError as error:  # Arrow hands on every error of DuckDB's as this one
        interrupted = "interrupt" in str(error).lower()
        kind = duckdb.InterruptException if interrupted else duckdb.IOException
        raise kind(str(error)) from error


def _has_volts(layout: Layout) -> bool:
    return layout.channels[0].volts_scale is not None


def _stretches(sessions: Sessions, file: SessionFile) -> dict[int, tuple[int, Layout, bool]]:
    """Return each stretch's meter and layout, and whether that meter is a second one."""
    where = f"WHERE session = {literal(file.name)}"
    channels = defaultdict(list)
    for stretch_id, *values in sessions.query(
        "SELECT stretch_id, name, role, reading_scale, reading_offset, volts_scale, volts_offset "
        f"FROM channels {where} ORDER BY stretch_id, channel"
    ).rows:
        channels[stretch_id].append(Channel(*values))
    return {
        stretch_id: (meter_id, Layout(tuple(channels[stretch_id]), averaged), second)
        for stretch_id, meter_id, averaged, second in sessions.query(
            "SELECT stretch_id, meter_id, averaged, beside_meter_id IS NOT NULL "
            f"FROM stretches LEFT JOIN meters USING (session, meter_id) {where}"
        ).rows
    }
