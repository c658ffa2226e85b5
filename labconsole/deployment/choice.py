"""These functions find the variant to deploy in a session, and what its backtest promised."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from labconsole.data.streams.stream import Summary
from labconsole.deployment.records import Promise
from labconsole.errors import LabError, suggest
from labconsole.metrics import CUSTOM, ENERGY
from labconsole.results.answer import answer
from labconsole.results.groups import Results, compare
from labconsole.results.load import read_runs, select
from labconsole.results.options import ReportOptions
from labconsole.results.summary import summarise
from labconsole.results.variant import VariantResult
from labconsole.session.enums import RunKind
from labconsole.session.events import SegmentFinished
from labconsole.session.reading.reader import open_sessions
from labconsole.text import listed

_FEWEST_PERIODS = 4
_DEGREES_OF_AN_INTERVAL = 30


def chosen_variant(session: Path, name: str | None, dataset: str | None) -> VariantResult:
    only = ReportOptions(datasets=(dataset,) if dataset else ())
    with open_sessions([session]) as sessions:
        runs = select(read_runs(sessions), only)
    streams = [run for run in runs if run.is_ranked and run.kind == RunKind.STREAM]
    if not streams:
        raise LabError(f"{session} has no finished run. Make one with `labconsole run`.")
    if len(names := dict.fromkeys(run.dataset for run in streams)) > 1:
        raise LabError(f"{session} has several datasets. Give --dataset one of {listed(names)}.")
    rows = compare(streams).rows
    if name is None:
        on_it = compare(run for run in runs if run.dataset in names)
        return rows[0] if len(rows) == 1 else _choice(on_it)
    for names_of in (
        lambda row: (row.label,),
        lambda row: (row.first.variant,),
        lambda row: (row.first.model, row.first.get("retrain")),
    ):
        fitting = [row for row in rows if _plain(name) in map(_plain, names_of(row))]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            labels = listed(repr(row.label) for row in fitting)
            raise LabError(f"Several variants could be meant. Give --model one of {labels}.")
    hint = suggest(name, [row.label for row in rows])
    raise LabError(f"{session} has no finished run of {name!r}. {hint}")


def _choice(results: Results) -> VariantResult:
    """Return the variant that the answer names."""
    fix = "Name a variant with --model."
    summary, *others = summarise(results)
    if others:
        raise LabError(f"The runs differ in their protocol or rules. {fix}")
    if not summary.choice:
        raise LabError(f"{answer(results)[0]} {fix}")
    if summary.choice.first.kind != RunKind.STREAM:
        raise LabError(f"The answer is {summary.choice.label}, which is your own code. {fix}")
    return summary.choice


def promise_of(
    variant: VariantResult, summary: Summary, segments: Mapping[int, SegmentFinished]
) -> Promise:
    """A period is expected to score the worse of the pooled score and the later periods' mean."""
    metric, first = variant.measures.headline, variant.first
    score, joules, sizes = variant.mean(metric), variant.mean(ENERGY), summary.segment_sizes
    scored = {
        number: value
        for number, segment in sorted(segments.items())
        if summary.protocol == "temporal" and (value := segment.scores.get(metric.key)) is not None
    }
    usual, spread, periods, degrees = score, None, 1, _DEGREES_OF_AN_INTERVAL
    rows = float(summary.test_rows or sum(sizes[number] for number in scored))
    if score is not None and len(scored) >= _FEWEST_PERIODS:
        periods = max(_FEWEST_PERIODS, len(scored) // 2)
        later = list(scored)[-periods:]
        values, weights = np.array([[scored[n], sizes[n]] for n in later], float).T
        mean, rows, degrees = np.average(values, weights=weights), weights.mean(), periods - 1
        spread = float(np.sqrt((values - mean) ** 2 @ np.minimum(weights / rows, 1) / degrees))
        usual = metric.sign * min(metric.sign * float(mean), metric.sign * score)
    elif (interval := variant.sampling_interval(metric)).low is not None:
        spread = ((interval.high or 0.0) - (interval.low or 0.0)) / 4
    name = first["score_function"] if metric.key == CUSTOM.key else metric.key
    per_row = None if joules is None else joules / sum(sizes)
    source = first["energy_source"]
    return Promise(name, score, usual, spread, periods, degrees, float(rows), per_row, source)


def _plain(name: str | None) -> str:
    return "".join((name or "").lower().split())
