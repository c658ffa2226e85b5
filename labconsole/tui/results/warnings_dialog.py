"""The console lists a session's warnings, or those of one run, with like ones merged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from labconsole.conditions import RunFields
from labconsole.results.cautions import unbeaten_baselines
from labconsole.results.groups import compare
from labconsole.results.load import live_runs
from labconsole.results.notices import MergedWarning, merge_flags, merge_warnings
from labconsole.session.enums import Status
from labconsole.tui.widgets.lines import Span, Spans

if TYPE_CHECKING:
    from labconsole.session.events import Warned
    from labconsole.session.live.history import SessionHistory, SessionState
    from labconsole.session.live.totals import RunTotals


def notices_of(state: SessionState) -> list[MergedWarning]:
    """Merge the stored warnings, and add one for each flag on the joules of finished runs."""
    done = [run.row for run in state.results if run.status == Status.DONE]
    return [*merged(state.warnings, state.history, done), *merge_flags(done)]


def merged(
    warnings: Sequence[Warned], history: SessionHistory, runs: Sequence[RunFields] = ()
) -> list[MergedWarning]:
    """Those of `runs` that were disturbed join the entry about a busy machine."""

    def record(warning: Warned) -> RunFields:
        stored = asdict(warning)
        if run := history.runs.get(warning.run_id or 0):
            return run.result().row | stored
        dataset = history.datasets.get(warning.dataset_id or 0)
        about = {name: getattr(dataset, name, None) for name in ("dataset", "generated")}
        return {"variant": None, **about, **stored}

    return merge_warnings(map(record, warnings), runs)


def written(warning: MergedWarning) -> Spans:
    """What happened comes first, since the list of runs can be long."""
    subject = f" This concerns {warning.subject}." if warning.subject else ""
    return [Span(warning.message, "warn"), Span(subject, "muted")]


def applies_to(warning: Warned, result: RunTotals, history: SessionHistory) -> bool:
    """Say whether a warning bears on this run."""
    queued, dataset = result.run.queued, result.run.dataset
    if warning.run_id is not None:
        return warning.run_id == queued.run_id
    if about := history.datasets.get(warning.dataset_id or 0):
        # It is stored on the first split only.
        return (dataset and (dataset.plan_id, dataset.source)) == (about.plan_id, about.source)
    return warning.notice.concerns(result.row)


def ranking_cautions(results: Sequence[RunTotals]) -> list[str]:
    """Return the same warnings as `labconsole run` ends with."""
    return [str(notice) for notice in unbeaten_baselines(compare(live_runs(results)))]
