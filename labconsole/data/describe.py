"""Describes for the user what was understood of a dataset."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from labconsole.text import plural, printable, quoted

if TYPE_CHECKING:
    from labconsole.data.streams.stream import Summary

_MOST_COLUMNS, _MOST_CLASSES, _LONGEST_NAME = 8, 12, 40
_FITTED = {
    "running": "learnt by each model from past rows",
    "stream": "fitted on the stream",
    "first-segment": "fitted on the first segment",
}
# These notes on how a file was read involve no guess that a user would need to check.
_ROUTINE_NOTE = re.compile(
    r"utf[-_]8.*|ascii|\w+ between cells|header on \w+ 1|.*, with its (\w+ )?types|from its .* file"
)


def describe_briefly(summary: Summary) -> str:
    """Returns a paragraph with the target, the protocol and all that was decided about a file."""
    rows = plural(summary.rows, "generated row" if summary.generated else "row")
    if summary.protocol == "temporal":
        order = "the file's order" if summary.time is None else "time order"
        rows += f" in {order}, in {plural(len(summary.segment_sizes), 'segment')}"
    else:
        rows += f", with {summary.test_rows:,} held out for testing"
    task = "a number" if summary.target_range else f"{len(summary.class_names):,} classes"
    sentences = [f"{summary.name}: {rows}.", *summary.decisions]
    if any(line.startswith("The target is") for line in summary.decisions):
        sentences[0] = f"{summary.name}: {rows}, to predict {task}."
    else:
        sentences.insert(1, f"The target is {quoted(summary.target)} ({task}).")
    if notes := [note for note in summary.notes if not _ROUTINE_NOTE.fullmatch(note)]:
        sentences.append(f"Read as: {'; '.join(notes)}.")
    return printable(" ".join(sentences))


def describe(summary: Summary) -> list[str]:
    """Returns plain text without the warnings, which each front end shows in its own way."""
    rows = plural(summary.rows, "row")
    if summary.generated:
        rows += " (generated, not real data)"
    dropped = f", {summary.dropped_rows:,} more dropped" if summary.dropped_rows else ""
    facts = {
        "Target": f"{_short(summary.target)}, {_values(summary)}",
        "Numeric": _columns(summary.numeric_columns),
        "Categorical": _columns(summary.categorical_columns),
        "Derived": ", ".join(map(_short, summary.derived_columns)),
        "Left out": _columns(summary.left_out_columns) if summary.left_out_columns else "",
        "Features": f"{summary.features:,} after encoding, {_FITTED.get(summary.preprocess)}",
        **(_temporal(summary) if summary.protocol == "temporal" else _holdout(summary)),
        "Task": summary.task_reason and f"{summary.task}, since {summary.task_reason}",
        "Read as": "; ".join(summary.notes),
    }
    lines = [f"  {label:<12} {fact}" for label, fact in facts.items() if fact]
    lines += [f"  {'Decided':<12} {line}" for line in summary.decisions]
    return [printable(line) for line in (f"{summary.name}: {rows}{dropped}", *lines)]


def _holdout(summary: Summary) -> dict[str, str]:
    stream = f"{_segments(summary.segment_sizes)}, {summary.order} order; "
    split = f", split {summary.split}" if summary.split else ""
    return {
        "Stream": stream + plural(summary.test_rows, "test row") + split,
        "Scenario": f"{summary.scenario}; each segment is a task" if summary.scenario else "",
    }


def _temporal(summary: Summary) -> dict[str, str]:
    time = "the file's order" if summary.time is None else _short(summary.time)
    if summary.time_span:
        time += ", from {} to {}".format(*summary.time_span)
    period = f", by {summary.period}" if summary.period else ""
    return {
        "Time": time,
        "Labels": f"learnt when {_short(summary.labelled_at)} says" if summary.labelled_at else "",
        "Stream": f"{_segments(summary.segment_sizes)}{period}; "
        f"the first has {plural(summary.segment_sizes[0], 'row')}",
        "Protocol": "temporal: each segment is predicted and then learnt; no test set",
    }


def _short(name: str) -> str:
    """Quotes a name that could be taken for two names of a list."""
    name = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."
    return f'"{name}"' if "," in name else name


def _columns(names: Sequence[str]) -> str:
    if not names:
        return "none"
    more = ", ..." if len(names) > _MOST_COLUMNS else ""
    return f"{plural(len(names), 'column')}: {', '.join(map(_short, names[:_MOST_COLUMNS]))}{more}"


def _values(summary: Summary) -> str:
    if not summary.target_range:
        return _classes(summary)
    least, most = summary.target_range
    # Enough digits to tell the ends apart, where they are large and close.
    digits = 4 + max(0, math.ceil(math.log10(max(abs(least), abs(most)) / (most - least))))
    least_text, most_text, mean = (
        _number(value, digits) for value in (least, most, summary.target_mean or 0)
    )
    spread = _number(summary.target_sd or 0, 4)
    return f"a number from {least_text} to {most_text}, mean {mean}, standard deviation {spread}"


def _number(value: float, digits: int) -> str:
    whole = 10 ** (digits - 1) <= abs(value) < 1e15
    return f"{value:,.0f}" if whole else f"{value:,.{digits}g}"


def _classes(summary: Summary) -> str:
    classes = list(zip(summary.class_names, summary.class_counts, strict=True))
    many = len(classes) > _MOST_CLASSES
    if many:
        classes.sort(key=lambda pair: -pair[1])
    shares = [f"{_short(name)} = {count:,} ({count / summary.rows:.1%})" for name, count in classes]
    shown = [*shares[:3], "...", *shares[-3:]] if many else shares
    return f"{len(classes):,} classes: {', '.join(shown)}"


def _segments(sizes: Sequence[int]) -> str:
    least, most = min(sizes), max(sizes)
    rows = plural(most, "row") if least == most else f"{least:,} to {most:,} rows"
    return f"{plural(len(sizes), 'segment')} of {rows}"
