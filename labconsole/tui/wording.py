"""Phrases that several panes share. `labconsole.text` has those shared with the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

from labconsole import text
from labconsole.errors import LabError
from labconsole.power.identity import kind_of
from labconsole.tui.theme import STATUS_TONES
from labconsole.tui.widgets.lines import Span

if TYPE_CHECKING:
    from labconsole.tui.state.runs import Result, Run


def caveat(source: str) -> str:
    """What follows a figure that was not measured, such as " est."."""
    label = kind_of(source).label
    return f" {label.short}" if label else ""


def watts(value: float | None, source: str) -> str:
    return text.UNKNOWN if value is None else f"{value:,.1f} W{caveat(source)}"


def clock(t_us: int) -> str:
    minutes, seconds = divmod(t_us // 1_000_000, 60)
    return (
        f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}"
        if minutes >= 60
        else f"{minutes}:{seconds:02d}"
    )


def read_clock(typed: str) -> int:
    """Microseconds from seconds, M:SS or H:MM:SS."""
    parts = typed.strip().split(":")
    if len(parts) > 3 or not all(part.replace(".", "", 1).isdecimal() for part in parts):
        raise LabError(f"{typed!r} is not a time. Write seconds, M:SS or H:MM:SS.")
    seconds = sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))
    return round(min(seconds, 1e9) * 1e6)


def status(result: Result) -> Span:
    return Span(result.status, STATUS_TONES.get(result.status, ""))


def dataset_name(run: Run) -> str:
    return run.dataset_name + (" (generated)" if run.dataset and run.dataset.generated else "")


def run_name(run: Run) -> str:
    seed = "" if run.queued.seed is None else f"seed {run.queued.seed}"
    return " · ".join(filter(None, (run.queued.variant, dataset_name(run), seed)))


def segments_done(result: Result) -> str:
    planned = result.run.planned_segments
    return f"{len(result.segments)}/{planned}" if planned else ""


def or_blank(value: object) -> str:
    return "" if value is None else str(value)
