"""How far each meter can be trusted: its check, its stated error, and a second meter beside it."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.recordings import as_records
from labconsole.analysis.tables.table import (
    MODEL,
    ReportTable,
    lay_out,
    text_columns,
)
from labconsole.notices.flags import energy_note
from labconsole.power.check.outcome import CheckOutcome
from labconsole.power.identity import kind_of, sources_in
from labconsole.results import wording
from labconsole.results.datasets import stored_json
from labconsole.results.options import ReportOptions
from labconsole.results.table import Column

_SUMMED = [
    "seconds",
    *(f"{meter}{part}" for part in ("joules", "net_joules") for meter in ("", "second_")),
]


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    yield from _meters(comparison)
    yield from _side_by_side(comparison)


def checked_meters(comparison: Comparison) -> list[tuple[dict[str, Any], CheckOutcome | None]]:
    """Returns each meter that gave readings, once for each machine and check."""
    meters = comparison.recordings.meters.drop_duplicates(["host", "source", "check_outcome"])
    return [
        (meter, CheckOutcome.from_json(stored_json(meter["check_outcome"])))
        for meter in as_records(meters)
        if kind_of(meter["source"]).has_readings
    ]


def _meters(comparison: Comparison) -> Iterator[ReportTable]:
    rows = []
    for meter, check in checked_meters(comparison):
        kind = kind_of(meter["source"])
        unchecked = "None is stored." if kind.measured else ""
        rows.append(
            {
                "host": meter["host"],
                "energy_source": meter["source"],
                "role": "first" if meter["beside_meter_id"] is None else "second",
                "figures": f"{kind.label.word}, not measured" if kind.label else "measured",
                "covers": kind.covers,
                "stated_error": wording.stated_error(meter | {"energy_source": meter["source"]}),
                "check": " ".join([check.summary(), *check.problems]) if check else unchecked,
            }
        )
    if not rows:
        return
    frame = pd.DataFrame(rows)
    columns = [
        Column("Host", "host"),
        Column("Meter", "energy_source"),
        *([Column("Role", "role")] if frame["role"].nunique() > 1 else []),
        *text_columns("figures", "covers", "stated_error", "check"),
    ]
    note = "The stated error is the maker's, and is in no interval of this report."
    yield ReportTable("meters", "power", "Meters", note, frame, [lay_out(frame, columns)])


def _side_by_side(comparison: Comparison) -> Iterator[ReportTable]:
    phases = comparison.recordings.side_by_side
    if phases.empty:
        return
    names = comparison.recordings.runs.set_index("uid")["variant"].to_dict()
    names |= comparison.runs.set_index("uid")["label"].to_dict()
    phases = phases.assign(model=[names.get(uid, "") for uid in phases["uid"]])
    groups = phases.groupby(["energy_source", "second_source", "model", "phase"], sort=False)
    frame = groups[_SUMMED].sum().where(groups[_SUMMED].count().eq(groups.size(), axis=0))
    frame.insert(0, "phases", groups.size())
    for part in ("", "net_"):
        first = frame[f"{part}joules"]
        frame[f"{part}ratio"] = frame[f"second_{part}joules"] / first.where(first > 0)
    for meter in ("energy", "second"):
        frame[f"{meter}_note"] = groups[f"{meter}_flags"].agg(
            lambda lists: energy_note(flag for flags in lists for flag in flags) or ""
        )
    frame = frame.reset_index()
    parts = []
    for (first, second), rows in frame.groupby(["energy_source", "second_source"], sort=False):
        columns = [
            MODEL,
            Column("Phase", "phase"),
            Column("Phases", "phases", wording.whole),
            Column("Time (s)", "seconds", text.number),
            Column(_heading(first), "joules", text.number),
            Column(_heading(second), "second_joules", text.number),
            Column("Ratio", "ratio", wording.times),
            Column("Ratio above idle", "net_ratio", wording.times, optional=True),
            Column("Flags, first", "energy_note", optional=True),
            Column("Flags, second", "second_note", optional=True),
        ]
        parts.append(lay_out(rows, columns, f"{second} beside {first}"))
    yield ReportTable(
        "second_meter",
        "power",
        "A second meter beside the first",
        "Totals over the phases that both meters covered, and the second's over the first's. The "
        "second meter is in no other figure. Meters that cover different parts of the machine "
        "agree best above idle.",
        frame,
        parts,
        wording.energy_note(
            sources_in([*frame["energy_source"], *frame["second_source"]]), ReportOptions()
        ),
    )


def _heading(source: str) -> str:
    label = kind_of(source).label
    return f"{source} (J{f', {label.short}' if label else ''})"
