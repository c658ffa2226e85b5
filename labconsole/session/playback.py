"""Reads back from a file the events and samples that its listeners got live."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import fields
from itertools import pairwise
from operator import attrgetter
from typing import Any, TypeVar

import duckdb
import numpy as np
from numpy.typing import NDArray

from labconsole.power.readings import Channel, Layout
from labconsole.session.attaching import SessionFile
from labconsole.session.events import (
    STORED_EVENTS,
    EpochFinished,
    Heartbeat,
    PowerSamples,
    ScoreLogged,
    SegmentFinished,
    Stored,
)
from labconsole.session.format import literal
from labconsole.session.reader import Sessions

_Kind = TypeVar("_Kind", bound=Stored)
_CHUNK_SAMPLES = 32_768  # small enough for the arithmetic to stay in the CPU's cache


def read_events(
    sessions: Sessions, name: str | None = None, *, after_us: int = -1, epochs: bool = True
) -> list[Stored]:
    """One file's events in order. Of the heartbeats, only the closing ones and the last."""
    kinds = [kind for kind in STORED_EVENTS if epochs or kind is not EpochFinished]
    events = [event for kind in kinds for event in read_table(sessions, kind, name, after_us)]
    return sorted(events, key=attrgetter("t_us"))


def read_table(
    sessions: Sessions, kind: type[_Kind], name: str | None = None, after_us: int = -1
) -> list[_Kind]:
    table = f"(FROM {kind.table} WHERE session = {literal(sessions.file(name).name)})"
    if kind is SegmentFinished:
        table = f"(SELECT *, MAP {{}} AS scores, MAP {{}} AS pooled FROM {table})"
    if kind is ScoreLogged:
        table = f"(FROM {table} WHERE segment IS NULL)"
    columns = ", ".join(f'"{field.name}"' for field in fields(kind))
    sql = f"SELECT {columns} FROM {table} WHERE t_us > {after_us:d}"
    if kind is Heartbeat:
        sql += f" AND (closed OR t_us = (SELECT max(t_us) FROM {table}))"
    return [kind(*row) for row in sessions.query(sql).rows]


def read_samples(
    sessions: Sessions,
    name: str | None = None,
    *,
    start_us: int | None = None,
    end_us: int | None = None,
) -> Iterator[PowerSamples]:
    """One file's samples in watts, a chunk at a time and in order for each meter."""
    return samples_of(sessions, sessions.file(name), start_us, end_us)


def samples_of(
    sessions: Sessions, file: SessionFile, start_us: int | None = None, end_us: int | None = None
) -> Iterator[PowerSamples]:
    stretches = _stretches(sessions, file)
    layouts = [layout for _, layout in stretches.values()]
    readings = max((len(layout.channels) for layout in layouts), default=0)
    voltages = max((len(layout.channels) for layout in layouts if _has_volts(layout)), default=0)
    raw = [f"r{k}" for k in range(readings)] + [f"v{k}" for k in range(voltages)]
    columns = ", ".join(["t_us", "stretch_id", *(f"coalesce({name}, 0)" for name in raw)])
    bounds = [(">=", start_us), ("<=", end_us)]
    within = " AND ".join(f"t_us {sign} {int(t)}" for sign, t in bounds if t is not None)
    sql = f"SELECT {columns} FROM {file.catalog}.main.samples WHERE {within or 'true'}"
    with sessions.execute(sql) as result:
        for chunk in _chunks(result):
            # Through DLPack, since `to_numpy` imports pandas.
            arrays: list[NDArray[Any]] = [np.from_dlpack(column) for column in chunk.columns]
            t_us, stretch_ids, *values = arrays
            cuts = np.flatnonzero(stretch_ids[1:] != stretch_ids[:-1]) + 1
            for start, end in pairwise([0, *cuts, len(t_us)] if len(t_us) else []):
                stretch_id = int(stretch_ids[start])
                meter_id, layout = stretches[stretch_id]
                width = len(layout.channels)
                parts = [column[start:end] for column in values]
                watts = layout.channel_watts(
                    np.array(parts[:width]).T,
                    np.array(parts[readings:][:width]).T if _has_volts(layout) else None,
                )
                yield PowerSamples(meter_id, stretch_id, layout, t_us[start:end], watts)


def _chunks(result: duckdb.DuckDBPyRelation) -> Iterator[Any]:
    try:
        yield from result.to_arrow_reader(_CHUNK_SAMPLES)
    except OSError as error:  # Arrow hands on every error of DuckDB's as this one
        interrupted = "interrupt" in str(error).lower()
        kind = duckdb.InterruptException if interrupted else duckdb.IOException
        raise kind(str(error)) from error


def _has_volts(layout: Layout) -> bool:
    return layout.channels[0].volts_scale is not None


def _stretches(sessions: Sessions, file: SessionFile) -> dict[int, tuple[int, Layout]]:
    channels = defaultdict(list)
    for stretch_id, *values in sessions.query(
        "SELECT stretch_id, name, role, reading_scale, reading_offset, volts_scale, volts_offset "
        f"FROM {file.catalog}.main.channels ORDER BY stretch_id, channel"
    ).rows:
        channels[stretch_id].append(Channel(*values))
    return {
        stretch_id: (meter_id, Layout(tuple(channels[stretch_id]), averaged))
        for stretch_id, meter_id, averaged in sessions.query(
            f"SELECT stretch_id, meter_id, averaged FROM {file.catalog}.main.stretches"
        ).rows
    }
