"""Several panes share these phrases. `labconsole.text` has those shared with the command line."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from labconsole import conditions, text
from labconsole.errors import LabError
from labconsole.power.identity import kind_of
from labconsole.session.enums import Status
from labconsole.tui.theme import STATUS_TONES
from labconsole.tui.widgets.lines import Span

if TYPE_CHECKING:
    from labconsole.session.live.history import SessionState
    from labconsole.session.live.totals import RunHistory, RunTotals
    from labconsole.tui.feeds.feed import Feed

# R squared has no lower bound, and one wild value would flatten the rest of a chart.
LOWEST_DRAWN = -1.0


def caveat(source: str) -> str:
    """Returns the suffix of a figure that was not measured, such as " est."."""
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
    """Parses seconds, M:SS or H:MM:SS into microseconds."""
    parts = typed.strip().split(":")
    if len(parts) > 3 or not all(part.replace(".", "", 1).isdecimal() for part in parts):
        raise LabError(f"{typed!r} is not a time. Write seconds, M:SS or H:MM:SS.")
    seconds = sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))
    return round(min(seconds, 1e9) * 1e6)


def pause(feed: Feed, state: SessionState) -> str:
    """Returns "pausing", "paused" or, if there is no pause, ""."""
    return "" if not feed.paused else "paused" if state.phase is None else "pausing"


def status(result: RunTotals, pause: str = "") -> Span:
    if pause and result.status == Status.RUNNING:
        return Span(pause, "warn bold")
    return Span(result.status, STATUS_TONES.get(result.status, ""))


def dataset_name(run: RunHistory) -> str:
    return run.dataset_name + (" (generated)" if run.dataset and run.dataset.generated else "")


def samples(result: RunTotals) -> list[str]:
    """Describes the run's seed, and its split and repeat unless they are the first."""
    drawn = conditions.with_effect(conditions.Effect.SAMPLE)
    run = result.conditions
    return [
        condition.describe(run)
        for condition in drawn
        if condition.of(run) not in (None, condition.default)
    ]


def run_name(result: RunTotals) -> str:
    parts = (result.variant, dataset_name(result.run), *samples(result))
    return " · ".join(filter(None, parts))


def cut_off(scores: Iterable[float]) -> str:
    """Returns what a chart's title adds if some scores are drawn at `LOWEST_DRAWN`."""
    return f", cut at {LOWEST_DRAWN:g}" if any(score < LOWEST_DRAWN for score in scores) else ""


def why_no_runs(feed: Feed, live: str) -> str:
    """Explains an empty table, and names a key. `live` is the text outside playback."""
    if feed.live:
        return live
    if not feed.history.runs:
        return "This session has no runs. x leaves playback."
    if feed.now_us >= feed.history.end_us:
        return "No run has started. x leaves playback."
    return "No run yet at this time. p plays, ] steps on."


def segments_done(result: RunTotals) -> str:
    planned = result.run.planned_segments
    return f"{len(result.segments)}/{planned}" if planned else ""


def or_blank(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)
