"""The trivial baselines that each run scored beside itself become rows that can be compared."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache

from labconsole.metrics import AUC, METRICS, Metric
from labconsole.results.ranking import best_first
from labconsole.results.run import Run, grouped
from labconsole.results.variant import VariantResult

CHANCE_AUC = 0.5
_WITHOUT_TIME = ("majority", "mean")


def baselines_beside(rows: Sequence[VariantResult]) -> list[VariantResult]:
    """Return those that were scored on every dataset of these rivals. Old sessions have none."""
    datasets = grouped((run for row in rows for run in row.runs), lambda run: run.dataset)
    cells = [
        VariantResult(name, runs, rows[0].measures)
        for on_dataset in datasets.values()
        for name, runs in grouped(_scored_beside(on_dataset), lambda run: run.model).items()
    ]
    by_name = grouped(cells, lambda cell: cell.label).values()
    return [VariantResult.across(parts) for parts in by_name if len(parts) == len(datasets)]


def is_below_chance(row: VariantResult, baselines: Sequence[VariantResult], score: Metric) -> bool:
    """Return whether it ranks rows the wrong way round, or scores less than a constant answer."""
    if (auc := row.mean(AUC)) is not None and auc < CHANCE_AUC:
        return True
    constant = [b for b in baselines if b.label in _WITHOUT_TIME and b.mean(score) is not None]
    return any(
        b.mean(score) != row.mean(score) and best_first([b, row], score)[0] is b for b in constant
    )


def _scored_beside(runs: Sequence[Run]) -> Iterator[Run]:
    for of_split in grouped(runs, lambda run: run.split).values():
        yield from next(filter(None, map(_stored_in, of_split)), ())


@lru_cache(maxsize=256)
def _stored_in(run: Run) -> tuple[Run, ...]:
    blank = dict.fromkeys(metric.key for metric in METRICS)
    try:
        return tuple(
            run
            | {key: _number(stored["scores"].get(key)) for key in blank}
            | {"model": name, "variant": name, "block_sums": [str(stored["sums"])]}
            for name, stored in json.loads(run["block_sums"][-1])["baselines"].items()
            if name in (*_WITHOUT_TIME, "last-label")
        )
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError):
        return ()


def _number(value: float | None) -> float | None:
    return None if value is None else float(value)
