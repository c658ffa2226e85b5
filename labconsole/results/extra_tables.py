"""The tables that --leakage and --serve add under the results of `run`."""

from collections.abc import Iterator, Sequence
from functools import partial

from labconsole.metrics import AUDITED, ENERGY
from labconsole.results.groups import Results
from labconsole.results.serving import ServingCost, serving_costs
from labconsole.results.table import Column, TextTable, metric_column, tabulate
from labconsole.results.variant import VariantResult
from labconsole.text import duration

_Served = tuple[VariantResult, int, ServingCost]


def extra_tables(results: Results) -> Iterator[TextTable]:
    """Each dataset has its own rows, since a mean over datasets could hide a leak on one."""
    rows = [row for group in results.by_dataset for row in group.rows]
    audited = [row for row in rows if any(row.mean(metric) is not None for metric in AUDITED)]
    if audited:
        yield _leakage_table(audited)
    if served := [(row, *cost) for row in rows for cost in serving_costs(row).items()]:
        yield _serving_table(served)


def _leakage_table(rows: Sequence[VariantResult]) -> TextTable:
    has_places = len({row.where for row in rows}) > 1
    columns: list[Column[VariantResult]] = [
        Column("model", lambda row: row.label),
        Column("dataset", lambda row: row.where if has_places else None),
        *(Column(m.short, partial(VariantResult.mean, metric=m), m.show) for m in AUDITED),
    ]
    return tabulate(rows, columns, "Leakage")


def _serving_table(served: Sequence[_Served]) -> TextTable:
    def meter(entry: _Served) -> tuple[str | None, str | None]:
        return entry[0].first["energy_source"], entry[2].energy_note

    has_places = len({row.where for row, _, _ in served}) > 1
    columns: list[Column[_Served]] = [
        Column("model", lambda entry: entry[0].label),
        Column("dataset", lambda entry: entry[0].where if has_places else None),
        Column("rows", lambda entry: entry[1], str),
        metric_column(ENERGY, lambda entry: entry[2].joules.mean, meter, rows=served),
        Column("latency", lambda entry: entry[2].latency_median, duration),
    ]
    flagged = any(cost.energy_note for _, _, cost in served)
    remarks = ["* The view `serving` names the flags on this energy."] if flagged else []
    return tabulate(served, columns, "Serving: energy of one row, and time of one call", remarks)
