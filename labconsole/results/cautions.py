"""Sentences about a ranking, which `run`, the console and the report share. Light to import."""

from collections.abc import Iterator, Sequence
from functools import partial

from labconsole.metrics import Metric
from labconsole.results import wording
from labconsole.results.certainty import certainty
from labconsole.results.differences import differ, lead
from labconsole.results.labels import grouped, numbered
from labconsole.results.notices import BUSY, Record, merge_warnings
from labconsole.results.ranking import Standings, VariantResult, best_first, contenders
from labconsole.results.wording import figure, listed

# A prequential score also rewards learning early, so a small gap says little by itself. It counts
# if it is this large, or if it and the lead on the test rows add up to a reversal of this size.
_PREQUENTIAL_GAP, _REVERSAL = 0.01, 0.05


def name_of(row: VariantResult, metric: Metric) -> str:
    """Such as "estimated energy"."""
    return wording.labelled(metric, (run.get("energy_source") for run in row.runs))


def where(row: VariantResult) -> str:
    """Such as "drift (generated)" or "7 datasets"."""
    firsts = [own.first for own in row.datasets.values()]
    names = numbered([str(run["dataset"]) for run in firsts])
    return wording.datasets_named(
        {name: bool(run.get("generated")) for name, run in zip(names, firsts, strict=True)}
    )


def winners(standings: Standings, metric: Metric) -> Iterator[str]:
    """For each set of rivals, who leads in this metric and how surely."""
    for row in standings.rows:
        if next(iter(standings.leaders(row, metric)), None) is row:
            rivals = standings.rivals(row, metric)
            extreme = "highest" if metric.higher_is_better else "lowest"
            aside = baselines_aside(rivals, metric)
            sentence = f"{row.label} has the {extreme} {name_of(row, metric)} on {where(row)}"
            yield f"{sentence}{aside}. {certainty(rivals, metric)}"


def baselines_aside(rivals: Sequence[VariantResult], metric: Metric) -> str:
    return ", baselines aside" * (len(contenders(rivals, metric)) < len(rivals))


def unbeaten_baselines(standings: Standings) -> Iterator[str]:
    """The models that are not surely better than the best rule that needs no learning."""
    for rows in standings.contests.values():
        headline = rows[0].measures.headline
        scored = [row for row in rows if row.mean(headline) is not None]
        models = [row for row in scored if not row.trivial]
        for baseline in best_first((row for row in scored if row.trivial), headline)[:1]:
            behind = [row for row in models if not _beats(row, baseline)]
            for ahead, own in grouped(behind, partial(_is_ahead, other=baseline)).items():
                yield (
                    f"On {where(baseline)}, {listed(map(_with_score, own))} "
                    f"{'fails' if len(own) == 1 else 'fail'} to beat {_with_score(baseline)} in "
                    f"{headline.name}{' by more than the noise: it is a tie' if ahead else ''}."
                )


def contradictions(standings: Standings) -> Iterator[str]:
    """Where the winner on a random test set is clearly worse at predicting the next segment."""
    for rows in standings.contests.values():
        first, measures = rows[0].first, rows[0].measures
        if first.get("protocol") == "temporal" or first.get("row_order") == "shuffled":
            continue
        if measures.prequential:
            yield from _contradiction(rows, measures.headline, measures.prequential)


def _contradiction(
    rows: Sequence[VariantResult], headline: Metric, prequential: Metric
) -> Iterator[str]:
    known = [row for row in rows if None not in (row.mean(headline), row.mean(prequential))]
    if len(known) < 2:
        return
    ahead = max(known, key=lambda row: row.mean(prequential) or 0.0)
    winner = max(known, key=lambda row: (row.mean(headline) or 0.0, row is ahead))
    behind = lead(ahead, winner, prequential).mean or 0.0
    margin = lead(winner, ahead, headline).mean or 0.0
    large = behind >= _PREQUENTIAL_GAP or behind + margin >= _REVERSAL
    if behind > 0 and (large or differ(ahead, winner, prequential)):
        better, worse = (prequential.show(row.mean(prequential)) for row in (ahead, winner))
        yield (
            f"On {where(winner)}, {winner.label} is best on the test rows "
            f"({headline.show(winner.mean(headline))}), but {ahead.label} predicts the next "
            f"segment better ({prequential.name} {better} against {worse}). If the rows are in "
            "time order, the test rows come from the future: rank the models with --time COLUMN "
            "or --protocol temporal."
        )


def mixed_implementations(standings: Standings) -> Iterator[str]:
    """Where networks that are compared got their gradients in different ways."""
    found: dict[str, set[str]] = {}
    for rows in standings.contests.values():
        runs = [
            (r["implementation"], row) for row in rows for r in row.runs if r.get("implementation")
        ]
        kinds = grouped(runs, lambda pair: pair[0])
        for kind, own in kinds.items() if len(kinds) > 1 else ():
            found.setdefault(str(kind), set()).update(row.label for _, row in own)
    if found:
        parts = "; ".join(f"{kind} for {listed(sorted(found[kind]))}" for kind in sorted(found))
        yield (
            f"The networks' backward passes differ ({parts}), so time and energy compare "
            "implementations as well as models. Add --set MODEL.autograd=on to make them alike."
        )


def disturbance(rows: Sequence[VariantResult], warnings: Sequence[Record] = ()) -> Iterator[str]:
    """Only the stored `warnings` tell of a serving measurement, which marks no run."""
    runs = [run for row in rows for run in row.labelled_runs]
    labels = {(run.get("session"), run.get("run_id")): run["variant"] for run in runs}
    own = [
        {**warning, "variant": label}
        for warning in warnings
        if warning["kind"] == BUSY
        and (label := labels.get((warning["session"], warning["run_id"])))
    ]
    yield from (busy.sentences for busy in merge_warnings(own, runs))


def _with_score(row: VariantResult) -> str:
    headline = row.measures.headline
    return f"{row.label} ({figure(headline, row.mean(headline))})"


def _is_ahead(row: VariantResult, other: VariantResult) -> bool:
    headline = row.measures.headline
    return (row.mean(headline) or 0.0) > (other.mean(headline) or 0.0)


def _beats(row: VariantResult, baseline: VariantResult) -> bool:
    return _is_ahead(row, baseline) and differ(row, baseline, row.measures.headline) is not False
