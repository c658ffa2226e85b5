"""Writes a paper's table: one bare `tabular` of means and standard deviations."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, stdev

from labconsole.analysis.comparison import REPORTED, Comparison
from labconsole.analysis.tables.latex import escape
from labconsole.analysis.tables.unfinished import Unfinished
from labconsole.errors import LabError, suggest
from labconsole.metrics import ENERGY, TIME, Fold, Metric
from labconsole.results import wording
from labconsole.results.groups import ComparisonGroup
from labconsole.results.ranking import Place
from labconsole.results.run import grouped
from labconsole.results.variant import VariantResult, is_measured

_UNKNOWN = "--"
_MEANING = (
    "This needs the package booktabs. A cell is a mean and its standard deviation over the runs.",
    "Over several datasets, each seed and split is first averaged over them.",
    "Bold is the best and its ties, by 95% tests that also allow for which rows were scored.",
    "A lead that is not sure is not bold.",
)

# A heading, which is empty for a table's only block, and rows of LaTeX cells.
_Block = tuple[str, list[list[str]]]


def to_tabular(comparison: Comparison, names: Sequence[str], *, by_dataset: bool = False) -> str:
    """Runs that may not be pooled, such as those of two tasks, stand in separate blocks."""
    parts = [part for part in comparison.parts if part.shared_datasets]
    if commands := comparison.results.groups if not parts else []:
        chosen = _metrics([comparison], names or [ENERGY.key, TIME.key], commands[0].rows)
        headings, blocks = _of_commands(comparison, commands[0], chosen)
    elif not parts:
        raise LabError("No run has finished in these sessions, so there is no table.")
    else:
        chosen = _metrics(parts, names, list(comparison.rows.values()))
        headings, blocks = (_by_dataset if by_dataset else _by_model)(comparison, parts, chosen)
    notes = list(_MEANING)
    if parts and any(metric.uses_energy for metric in chosen):
        notes.append(comparison.energy_note)
    lines = [f"% {escape(note)}" for note in notes]
    lines += [rf"\begin{{tabular}}{{l{'r' * (len(headings) - 1)}}}", r"\toprule"]
    lines.append(_row(list(map(escape, headings))))
    for heading, rows in blocks:
        lines.append(r"\midrule")
        if heading:
            title = rf"\emph{{{escape(wording.capitalised(heading))}}}"
            lines.append(_row([rf"\multicolumn{{{len(headings)}}}{{l}}{{{title}}}"]))
        lines += map(_row, rows)
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _metrics(
    parts: Sequence[Comparison], names: Sequence[str], rows: Sequence[VariantResult]
) -> list[Metric]:
    """Returns the named metrics, or else each part's score, the energy and the time."""
    known = [
        parts[0].measures.named(metric)
        for metric in REPORTED
        if any(row.mean(metric) is not None for row in rows)
    ]
    if not names:
        usual = (*(part.measures.headline for part in parts), ENERGY, TIME)
        return [metric for metric in dict.fromkeys(usual) if metric in known]
    spellings = {
        word.lower(): metric for metric in known for word in (metric.key, metric.name, metric.short)
    }
    chosen = []
    for name in filter(None, map(str.strip, ",".join(names).split(","))):
        if (metric := spellings.get(name.lower())) is None:
            hint = suggest(name, [metric.key for metric in known])
            raise LabError(f"No finished run here has the column {name!r}. {hint}")
        if metric.fold is Fold.NETSCORE and any(part.skips_fits for part in parts):
            raise LabError(
                "NetScore-T cannot compare policies that skip fits, since the skipped segments "
                "would decide it. Give --columns a score and joules."
            )
        chosen.append(metric)
    return list(dict.fromkeys(chosen))


def _by_model(
    whole: Comparison, parts: Sequence[Comparison], chosen: Sequence[Metric]
) -> tuple[list[str], list[_Block]]:
    for metric in chosen:
        if all(part.complete(metric).empty for part in parts):
            raise LabError(
                f"There is no mean of {metric.name} over these datasets. Add --by-dataset."
            )

    def rows(part: Comparison) -> Iterator[list[str]]:
        lost, groups = Unfinished(part), [part.group(metric) for metric in chosen]
        columns = [_cells(group, metric) for group, metric in zip(groups, chosen, strict=True)]
        for model in (*part.models, *lost.models):
            note = lost.note(part.datasets, model)
            name = f"{model} [{note}]" if note else model
            yield [escape(name), *(cells.get(model, _UNKNOWN) for cells in columns)]

    blocks = [(part.heading, list(rows(part))) for part in parts]
    return ["Model", *map(whole.title_of, chosen)], blocks


def _by_dataset(
    whole: Comparison, parts: Sequence[Comparison], chosen: Sequence[Metric]
) -> tuple[list[str], list[_Block]]:
    losses = {part: Unfinished(part) for part in parts}
    models = list(dict.fromkeys(m for p in parts for m in (*p.models, *losses[p].models)))

    def row(part: Comparison, metric: Metric, dataset: str) -> Iterator[str]:
        yield escape(part.named([dataset]))
        for model in models:
            note, result = losses[part].note([dataset], model), part.rows.get((dataset, model))
            if result:
                figure = _cell(part.results.group_of(result), result, metric)
                yield f"{figure} {escape(f'[{note}]')}" if note else figure
            else:
                yield escape(note) or _UNKNOWN

    blocks = [
        (
            ", ".join(filter(None, [whole.title_of(metric), part.heading])),
            [list(row(part, metric, dataset)) for dataset in part.datasets],
        )
        for metric in chosen
        for part in parts
        if metric.applies_to(part.measures.task)
    ]
    return ["Dataset", *models], blocks


def _of_commands(
    whole: Comparison, group: ComparisonGroup, chosen: Sequence[Metric]
) -> tuple[list[str], list[_Block]]:
    sources = {run["energy_source"] for row in group.rows for run in row.runs}
    titles = [
        f"{wording.labelled(metric, sources, net=whole.options.net)} ({metric.unit})"
        for metric in chosen
    ]
    rows = [[escape(row.label), *(_cell(group, row, m) for m in chosen)] for row in group.rows]
    return ["Command", *map(wording.capitalised, titles)], [("", rows)]


def _cells(group: ComparisonGroup, metric: Metric) -> dict[str, str]:
    return {row.label: _cell(group, row, metric) for row in group.rows}


def _cell(group: ComparisonGroup, row: VariantResult, metric: Metric) -> str:
    if (mean := row.mean(metric)) is None:
        return _UNKNOWN
    figure = escape(wording.typeset(metric.show(mean))).replace(escape(wording.MINUS), "$-$")
    if group.place(row, metric) in (Place.BEST, Place.TIE):
        figure = rf"\textbf{{{figure}}}"
    deviation = _deviation(row, metric)
    if deviation is None:
        return figure
    # A deviation has the decimals of its mean, unless one of them carries a unit or an exponent.
    digits = metric.show(mean).replace(",", "").lstrip("-")
    if digits.replace(".", "").isdigit():
        return rf"{figure} $\pm$ {deviation:,.{len(digits.partition('.')[2])}f}"
    return rf"{figure} $\pm$ {escape(metric.show(deviation))}"


def _deviation(row: VariantResult, metric: Metric) -> float | None:
    """Returns the sample deviation of the mean over datasets, from one run to the next.

    Only seeds and splits that every dataset has count. Repeats vary a cost, but not a score.
    """

    def by_sample(cell: VariantResult) -> dict[object, float]:
        runs = [r for r in cell.runs if r.get(metric.key) is not None]
        runs = [r for r in runs if math.isfinite(r[metric.key])]
        samples = grouped(runs, lambda run: (run.seed, run.split))
        if is_measured(metric):
            numbered = ((key, *pair) for key, alike in samples.items() for pair in enumerate(alike))
            return {(key, repeat): run[metric.key] for key, repeat, run in numbered}
        return {key: fmean(run[metric.key] for run in alike) for key, alike in samples.items()}

    datasets = list(map(by_sample, row.datasets.values()))
    shared = [key for key in datasets[0] if all(key in values for values in datasets)]
    means = [fmean(values[key] for values in datasets) for key in shared]
    return stdev(means) if len(means) > 1 else None


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
