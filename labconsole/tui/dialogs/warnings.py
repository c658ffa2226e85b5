"""Warnings as lines, each kind said once."""

from collections.abc import Sequence

from labconsole import text
from labconsole.analysis.labels import grouped
from labconsole.session.events import Warned
from labconsole.session.history import SessionHistory
from labconsole.tui import wording
from labconsole.tui.widgets.lines import Span, Spans

_MOST_RUNS = 6


def warning_key(warning: Warned) -> tuple[str, str]:
    """Warnings about runs are alike if their kind is; others only if their text is too."""
    return warning.kind, warning.message if warning.run_id is None else ""


def warning_lines(warnings: Sequence[Warned], history: SessionHistory | None = None) -> list[Spans]:
    """The first of each kind. With `history`, the runs that it concerns are named under it."""
    lines: list[Spans] = []
    for alike in grouped(warnings, warning_key).values():
        first, runs = alike[0], dict.fromkeys(each.run_id for each in alike)
        more = f" ({len(alike) - 1:,} more like it)" if first.run_id and len(alike) > 1 else ""
        time = Span(f"{wording.clock(first.t_us)} ", "muted")
        lines.append([time, Span(first.message, "warn"), Span(more, "muted")])
        if history and (known := [history.runs[i] for i in runs if i in history.runs]):
            names = "; ".join(wording.run_name(run.result()) for run in known[:_MOST_RUNS])
            rest = "; …" if len(known) > _MOST_RUNS else ""
            lines.append([Span(f"  {text.plural(len(known), 'run')}: {names}{rest}", "muted")])
    return lines
