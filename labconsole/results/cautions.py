"""These checks of a ranking give the same warnings in `run`, the console and the report."""

from collections.abc import Iterator, Sequence
from functools import partial

from labconsole.notices.commands import MeasuredAgain
from labconsole.notices.results import BaselineUnbeaten, Score
from labconsole.notices.runs import Busy
from labconsole.results.differences import differ
from labconsole.results.groups import Results
from labconsole.results.notices import MergedWarning, Record, merge_warnings
from labconsole.results.ranking import best_first
from labconsole.results.run import grouped
from labconsole.results.variant import VariantResult
from labconsole.results.wording import figure


def unbeaten_baselines(results: Results) -> Iterator[BaselineUnbeaten]:
    """Warn of the models that are not surely better than the best rule that needs no learning."""
    for rows in (group.rows for group in results.by_dataset):
        headline = rows[0].measures.headline
        scored = [row for row in rows if row.mean(headline) is not None]
        models = [row for row in scored if not row.trivial]
        for baseline in best_first((row for row in scored if row.trivial), headline)[:1]:
            behind = [row for row in models if not beats(row, baseline)]
            for ahead, alike in grouped(behind, partial(_is_ahead, other=baseline)).items():
                scores = tuple(map(_with_score, alike))
                yield BaselineUnbeaten(
                    baseline.where, headline.name, scores, _with_score(baseline), ahead
                )


def disturbance(
    rows: Sequence[VariantResult], warnings: Sequence[Record] = ()
) -> list[MergedWarning]:
    """Warn if the machine was busy. Only the stored `warnings` say so of a serving measurement."""
    runs = [run for row in rows for run in row.labelled_runs]
    by_id = {(run.get("session"), run.get("run_id")): run for run in runs}
    busy = [
        {**run, **warning}
        for warning in warnings
        if warning["kind"] in (Busy.KIND, MeasuredAgain.KIND)
        and (run := by_id.get((warning["session"], warning["run_id"])))
    ]
    return merge_warnings(busy, runs)


def _with_score(row: VariantResult) -> Score:
    headline = row.measures.headline
    return row.label, figure(headline, row.mean(headline))


def _is_ahead(row: VariantResult, other: VariantResult) -> bool:
    headline = row.measures.headline
    gap = (row.mean(headline) or 0.0) - (other.mean(headline) or 0.0)
    return gap * headline.sign > 0


def beats(row: VariantResult, baseline: VariantResult) -> bool:
    return _is_ahead(row, baseline) and differ(row, baseline, row.measures.headline) is not False
