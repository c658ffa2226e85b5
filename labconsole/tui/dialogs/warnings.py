"""Stored warnings, with like ones said once, and what makes a ranking doubtful."""

from collections.abc import Sequence

from labconsole.analysis import verdicts
from labconsole.analysis.notices import merge_warnings
from labconsole.analysis.standings import Standings
from labconsole.session.events import Warned
from labconsole.session.history import SessionHistory
from labconsole.session.totals import RunTotals
from labconsole.tui.widgets.lines import Span, Spans


def warning_lines(warnings: Sequence[Warned], history: SessionHistory) -> list[Spans]:
    def record(warning: Warned) -> dict[str, str | None]:
        run = history.runs.get(warning.run_id or 0)
        dataset = run.dataset if run else history.datasets.get(warning.dataset_id or 0)
        return {
            "kind": warning.kind,
            "message": warning.message,
            "variant": run.queued.variant if run else None,
            "dataset": dataset.dataset if dataset else None,
        }

    return [
        [Span(f"{each.subject}: " * bool(each.subject), "bold"), Span(each.message, "warn")]
        for each in merge_warnings(map(record, warnings))
    ]


def ranking_cautions(results: Sequence[RunTotals]) -> list[str]:
    """The same sentences as `labconsole run` ends with."""
    standings = Standings.of(run.row for run in results if run.started)
    return [
        *verdicts.unbeaten_baselines(standings),
        *verdicts.contradictions(standings),
        *verdicts.mixed_implementations(standings),
    ]
