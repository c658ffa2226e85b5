"""These functions say in words whether a variant is updated or retrained, and how often."""

import re
from typing import NamedTuple

from labconsole.data.options import period_minutes
from labconsole.experiment.plan.policies import ALL_HISTORY, Policy, Trigger
from labconsole.results.run import Run
from labconsole.results.variant import VariantResult
from labconsole.session.boundary import span_seconds
from labconsole.session.enums import RunKind
from labconsole.text import plural

_DAY = 1440
_MINUTES_IN = {
    **{"minute": 1, "hour": 60, "day": _DAY, "week": 7 * _DAY},
    **{"month": 365 / 12 * _DAY, "quarter": 365 / 4 * _DAY, "year": 365 * _DAY},
}


class _Verb(NamedTuple):
    order: str
    gerund: str
    participle: str


_USE = _Verb("Use", "", "")
_TRAIN = _Verb("Train", "training", "trained")
_UPDATE = _Verb("Update", "updating", "updated")
_RETRAIN = _Verb("Retrain", "retraining", "retrained")


class _Segment(NamedTuple):
    """A segment is so many of a unit, such as 15 minutes, 1 day or 1 task."""

    amount: float
    unit: str
    is_mean: bool = False  # Dated rows were cut by their number, so its length in time varies.

    def length(self, segments: int) -> str:
        """Return "4 days" for four segments of a day, and "day" for one."""
        count, unit = segments * self.amount, self.unit
        if self.is_mean:
            count, unit = _rounded(count * _MINUTES_IN[unit])
        return plural(int(count), unit) if count > 1 else unit

    def every(self, segments: int) -> str:
        length = self.length(segments)
        if self.is_mean or self.unit not in _MINUTES_IN:
            return f"{'about' if self.is_mean else 'after'} every {length}"
        if length != self.unit or self.unit == "minute":
            return f"every {length}"
        return "daily" if self.unit == "day" else f"{self.unit}ly"


def instruction(row: VariantResult) -> str:
    """Return an order such as "Retrain lightgbm daily", with the fits that the run made."""
    verb, when = _schedule(row)
    return " ".join(filter(None, [verb.order, _name(row), when, _fits(row)]))


def practice(row: VariantResult, beside: VariantResult | None = None) -> str:
    """Return a phrase such as "retraining lightgbm daily", less what it shares with `beside`."""
    verb, when = _schedule(row)
    if verb is _USE or (beside and _schedule(beside) == (verb, when)):
        return _name(row)
    if beside and verb is _RETRAIN and _has_window(beside.first) and not _has_window(row.first):
        when += " on all rows"
    same_model = beside and _name(beside) == _name(row)
    return f"{verb.gerund} {when}" if same_model else f"{verb.gerund} {_name(row)} {when}"


def how_it_learns(row: VariantResult) -> str:
    """Return a phrase such as "updated daily". It is empty for a user's own code."""
    verb, when = _schedule(row)
    return " ".join(filter(None, [verb.participle, when, _fits(row)]))


def _schedule(row: VariantResult) -> tuple[_Verb, str]:
    if row.first.kind != RunKind.STREAM:
        return _USE, ""
    segment, policy = _segment(row), _policy(row.first)
    if all(run.get("segments") == 1 for run in row.runs):
        return _TRAIN, "once"
    if policy is None:
        return _UPDATE, segment.every(1)
    match policy.trigger:
        case Trigger.ONCE:
            return _TRAIN, "only once"
        case Trigger.GROWTH:
            grown = "doubled" if policy.amount == 1 else f"grown by {float(100 * policy.amount):g}%"
            when = f"when the data has {grown}"
        case Trigger.DRIFT:
            when = "when its predictions get worse"
        case _:
            when = segment.every(int(policy.amount) if policy.trigger is Trigger.EVERY else 1)
    if _has_window(row.first):
        window = f"on the last {segment.length(int(policy.history))}"
        window += " or so" if segment.is_mean else ""
        when = f"{window} {when}" if when.startswith("when") else f"{when} {window}"
    return _RETRAIN, when


def _policy(run: Run) -> Policy | None:
    """An incremental model has none."""
    retrain = run.get("retrain")
    return Policy(retrain, run.get("history") or ALL_HISTORY) if retrain else None


def _has_window(run: Run) -> bool:
    return run.get("history") not in (None, ALL_HISTORY)


def _name(row: VariantResult) -> str:
    """Return the label without its policy, which the sentence gives in words."""
    name, policy = row.label, _policy(row.first)
    for key, value in policy.conditions().items() if policy else ():
        word = f"{key}[= ]{re.escape(value)}"
        name = re.sub(rf" [(\[]{word}[)\]]|, {word}(?=[,)\]])|(?<=[(\[]){word}, ", "", name)
    return name


def _segment(row: VariantResult) -> _Segment:
    period, *others = {_summary(run).get("period") for run in row.runs}
    if period and not others:
        if minutes := period_minutes(period):
            return _Segment(minutes, "minute") if minutes % 60 else _Segment(minutes // 60, "hour")
        return _Segment(1, period)
    if row.first.get("protocol") == "temporal" and len(row.datasets) == 1:
        gap = span_seconds(_summary(row.first)) / 60 / (row.first.get("segments") or 1)
        if gap >= 1:
            return _Segment(gap, "minute", is_mean=True)
    return _Segment(1, "task" if row.first.get("scenario") else "segment")


def _fits(row: VariantResult) -> str:
    """Count the fits where the schedule's words leave their number open."""
    verb, policy, segment = _schedule(row)[0], _policy(row.first), _segment(row)
    counts = {run.get("fits") or 0 for run in row.runs}
    regular = policy is None or policy.trigger is Trigger.ALWAYS
    inexact = segment.is_mean or segment.unit == "segment"
    if verb in (_USE, _TRAIN) or 0 in counts or (regular and not inexact):
        return ""
    fewest, most = min(counts), max(counts)
    times = "once" if most == 1 else f"{most:,} times"
    times = times if fewest == most else f"{fewest:,} to {times}"
    if len(row.datasets) > 1:
        return f"({times} on each dataset)"
    if regular and not segment.is_mean:
        rows = sum(_summary(row.first).get("segment_sizes") or ())
        return f"({times} in {plural(rows, 'row')})" if rows else ""
    return f"({times} in {plural(*_extent(row.first, segment))})"


def _extent(run: Run, segment: _Segment) -> tuple[int, str]:
    """Return the stream's length: in time if it has dates, or else in segments."""
    if not (unit := _MINUTES_IN.get(segment.unit)):
        return run["segments"], segment.unit
    # A period without rows is no segment, so the span may hold more periods.
    minutes = max(span_seconds(_summary(run)) / 60, run["segments"] * segment.amount * unit)
    return (round(minutes / unit), segment.unit) if unit >= _DAY else _rounded(minutes)


def _rounded(minutes: float) -> tuple[int, str]:
    """Return the time in the largest unit in which rounding changes it little."""
    for unit in ("year", "month", "day", "hour"):
        if (count := minutes / _MINUTES_IN[unit]) >= 2 or abs(count - 1) < 0.1:
            return round(count), unit
    return round(minutes), "minute"


def _summary(run: Run) -> dict:
    return run.get("summary") or {}
