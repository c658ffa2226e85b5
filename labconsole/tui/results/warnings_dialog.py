"""Stored warnings, with like ones said once, and what makes a ranking doubtful."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from labconsole.conditions import Run
from labconsole.results import cautions as verdicts
from labconsole.results.groups import compare
from labconsole.results.load import live_runs
from labconsole.results.notices import MergedWarning, merge_marks, merge_warnings
from labconsole.session.enums import Status
from labconsole.tui.widgets.lines import Span, Spans

if TYPE_CHECKING:
    from labconsole.session.events import Warned
    from labconsole.session.live.history import SessionHistory, SessionState
    from labconsole.session.live.totals import RunTotals


def notices_of(state: SessionState) -> list[MergedWarning]:
    """One entry for each kind of warning, and for each mark on the joules of finished runs."""
    done = [run.row for run in state.results if run.status == Status.DONE]
    return [*merged(state.warnings, state.history, done), *merge_marks(done)]


def merged(
    warnings: Sequence[Warned], history: SessionHistory, runs: Sequence[Run] = ()
) -> list[MergedWarning]:
    """Those of `runs` that were disturbed join the entry about a busy machine."""

    def record(warning: Warned) -> Run:
        said = {"kind": warning.kind, "message": warning.message}
        if run := history.runs.get(warning.run_id or 0):
            return run.result().row | said
        dataset = history.datasets.get(warning.dataset_id or 0)
        about = {name: getattr(dataset, name, None) for name in ("dataset", "generated")}
        return {"variant": None, **about, **said}

    return merge_warnings(map(record, warnings), runs)


def written(warning: MergedWarning) -> Spans:
    subject = f"{warning.subject}: " * bool(warning.subject)
    return [Span(subject, "bold"), Span(warning.message, "warn")]


def applies_to(warning: Warned, result: RunTotals, history: SessionHistory) -> bool:
    """Whether a warning bears on this run. What a plan says of its models is stored on no run."""
    queued, dataset = result.run.queued, result.run.dataset
    if warning.run_id is not None:
        return warning.run_id == queued.run_id
    if about := history.datasets.get(warning.dataset_id or 0):
        # It is stored on the first split only.
        own = dataset and (dataset.plan_id, dataset.source)
        return own == (about.plan_id, about.source)
    match warning.kind:
        case "left-out":
            return warning.message.startswith(f"Left out of {result.run.dataset_name}:")
        case "model" | "not-saved":
            return warning.message.partition(" ")[0] in (queued.model, *queued.model.split(":"))
        case "cuda":
            return bool(queued.network)
        case "decision":
            return queued.decision is None
    return True


def ranking_cautions(results: Sequence[RunTotals]) -> list[str]:
    """The same sentences as `labconsole run` ends with."""
    compared = compare(live_runs(results))
    return [
        *verdicts.unbeaten_baselines(compared),
        *verdicts.contradictions(compared),
    ]
