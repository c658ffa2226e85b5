"""This package gathers a report's warnings: those that were stored, and those of its own checks."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from labconsole.analysis.caveats import measuring, omissions, pooling, scoring
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.recordings import as_records
from labconsole.analysis.tables.table import Column, ReportTable, lay_out
from labconsole.notices.base import Notice
from labconsole.notices.results import Disturbed, OtherWarnings, SessionGaps
from labconsole.notices.runs import Busy
from labconsole.results.cautions import unbeaten_baselines
from labconsole.results.commands import measured_rows
from labconsole.results.notices import MergedWarning, merge_flags, merge_warnings
from labconsole.results.wording import capitalised
from labconsole.text import listed

_OF_EACH_PART = (
    *(measuring.unknown_energy, scoring.unknown_scores, scoring.outliers, scoring.unlike_rows),
    *(pooling.mixed, pooling.unshared, pooling.duplicates, pooling.repeats, omissions.omissions),
)


class ReportWarning(NamedTuple):
    """This is one row of the table `warnings`, which may stand for several records."""

    notices: tuple[Notice, ...]
    kind: str
    message: str
    topic: str = ""  # if set, the page puts the warning beside the findings

    @classmethod
    def of(cls, *warnings: Notice | MergedWarning) -> "ReportWarning":
        notices = tuple(w if isinstance(w, Notice) else w.notice for w in warnings)
        kind = Disturbed.KIND if notices[0].kind == Busy.KIND else notices[0].kind
        return cls(notices, kind, " ".join(map(str, warnings)), notices[0].traits.topic)


def report_warnings(comparison: Comparison) -> list[ReportWarning]:
    first = (measuring.unmeasured, measuring.checks)
    later = (
        pooling.protocols,
        pooling.unfinished,
        pooling.own_code,
        pooling.generated,
        scoring.notes,
    )
    warnings = [ReportWarning.of(notice) for check in first for notice in check(comparison)]
    warnings += _recorded(comparison)
    warnings += (ReportWarning.of(notice) for check in later for notice in check(comparison))
    headings: dict[ReportWarning, list[str]] = {}
    for part in comparison.parts:
        unbeaten = list(unbeaten_baselines(part.results))
        of_part = [ReportWarning.of(*unbeaten)] if unbeaten else []
        of_part += (ReportWarning.of(notice) for check in _OF_EACH_PART for notice in check(part))
        for warning in dict.fromkeys(of_part):
            headings.setdefault(warning, []).append(part.heading)
    for warning, parts in headings.items():
        where = f"{capitalised('; '.join(parts))}: " if len(parts) < len(comparison.parts) else ""
        warnings.append(warning._replace(message=where + warning.message))
    return list(dict.fromkeys(warnings))


def _recorded(comparison: Comparison) -> Iterator[ReportWarning]:
    """Give one entry for each kind of flag, gap and stored warning."""
    recordings = comparison.recordings
    runs = [r | {"variant": r["label"]} for part in comparison.parts for r in as_records(part.runs)]
    runs += [run for row in measured_rows(comparison.commands) for run in row.labelled_runs]
    labels = {(run["session"], run["run_id"]): run["variant"] for run in runs}
    stored = [
        row | {"variant": labels.get((row["session"], row["run_id"]), row["variant"])}
        for row in as_records(recordings.warnings)
    ]
    pressing: dict[str, list[Notice | MergedWarning]] = {
        merged.notice.kind: [merged] for merged in merge_flags(runs)
    }
    for session, gaps in recordings.gaps.groupby("session"):
        lost = len(gaps), float(gaps["seconds"].sum()), tuple(gaps["reason"].unique())
        pressing.setdefault(SessionGaps.KIND, []).append(SessionGaps(str(session), *lost))
    others: dict[str, list[MergedWarning]] = {}
    for merged in merge_warnings(stored, runs):
        kind = merged.notice.kind
        if kind in (Busy.KIND, Disturbed.KIND):
            pressing.setdefault(Disturbed.KIND, []).append(merged)
        elif kind not in pressing:
            others.setdefault(kind, []).append(merged)
        elif kind != SessionGaps.KIND:  # the meter's warning gives the cause of the flag
            pressing[kind].append(merged._replace(subject=""))
    yield from (ReportWarning.of(*alike) for alike in pressing.values())
    if others:
        yield ReportWarning.of(OtherWarnings(tuple(others)))
    sessions = recordings.warnings.groupby("kind")["session"].unique()
    for kind, alike in others.items():
        texts = (f"{w.subject or listed(sessions[kind])}: {w.message}" for w in alike)
        yield ReportWarning(tuple(w.notice for w in alike), f"recorded: {kind}", " ".join(texts))


def warnings_table(warnings: Sequence[ReportWarning]) -> ReportTable:
    rows = [(warning.kind, warning.message) for warning in warnings]
    frame = pd.DataFrame(rows, columns=["kind", "message"])
    columns: list[Column[Any]] = [Column("Kind", "kind"), Column("Warning", "message")]
    note = "What makes a figure doubtful, and what the data was too thin to give."
    return ReportTable("warnings", "warnings", "Warnings", note, frame, [lay_out(frame, columns)])
