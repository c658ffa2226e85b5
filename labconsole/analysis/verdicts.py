"""Sentences about a ranking, which `run`, the console and the report share. Light to import."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from labconsole.analysis.labels import grouped
from labconsole.analysis.standings import Place, Standing, Standings, differ, lead
from labconsole.analysis.wording import listed
from labconsole.learners.registry import list_models
from labconsole.metrics import Fold, Metric
from labconsole.power.identity import label_of
from labconsole.session.enums import RunKind
from labconsole.text import plural

# A prequential score also rewards learning early, so a small gap says little by itself. It counts
# if it is this large, or if it and the lead on the test rows add up to a reversal of this size.
_PREQUENTIAL_GAP, _REVERSAL = 0.01, 0.05


def certainty(leaders: Mapping[Standing, Place], metric: Metric) -> str:
    """How sure the lead is, to follow a sentence that names the first of `leaders`."""
    (leader, place), *tied = leaders.items()
    here = " on these datasets" * (len(leader.datasets) > 1)
    if place is Place.TIE:
        return f"It is a tie with {listed(row.label for row, _ in tied)}{here}."
    if place is Place.BEST:
        return f"The lead is beyond the noise{here}."
    return f"Nothing says yet whether that is noise: {remedy(leader, metric)}."


def remedy(row: Standing, metric: Metric) -> str:
    """What would give this row's figure an interval."""
    if row.first["kind"] == RunKind.MEASURE:
        return "record several runs of each"
    if metric.fold is Fold.COST:
        return "run with --repeats 5"
    return (
        f"run with {'--seeds 0,1,2' if row.first.get('protocol') == 'temporal' else '--splits 5'}"
    )


def winners(standings: Standings, metric: Metric) -> Iterator[str]:
    """For each set of rivals, who leads in this metric and how surely."""
    for row in standings.rows:
        leaders = standings.leaders(row, metric)
        if next(iter(leaders), None) is row:
            label = label_of([row.first.get("energy_source")]) if metric.uses_energy else None
            name = f"{label.word} {metric.name}" if label else metric.name
            extreme = "highest" if metric.higher_is_better else "lowest"
            sentence = f"{row.label} has the {extreme} {name} on {_where(row)}."
            yield f"{sentence} {certainty(leaders, metric)}"


def unbeaten_baselines(standings: Standings) -> Iterator[str]:
    """The models that are not surely better than a rule that needs no learning."""
    trivial = {info.name for info in list_models() if info.trivial}
    for rows in standings.contests.values():
        headline = rows[0].measures.headline
        scored = [row for row in rows if row.mean(headline) is not None]
        models = [row for row in scored if row.first["model"] not in trivial]
        baselines = {row.first["model"]: row for row in scored if row not in models}
        for baseline in baselines.values():
            behind = [row for row in models if not _beats(row, baseline)]
            for ahead, own in grouped(behind, partial(_is_ahead, other=baseline)).items():
                yield (
                    f"On {_where(baseline)}, {listed(map(_with_score, own))} "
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
    rows: Sequence[Standing], headline: Metric, prequential: Metric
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
            f"On {_where(winner)}, {winner.label} is best on the test rows "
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


def disturbance(rows: Sequence[Standing]) -> Iterator[str]:
    if count := sum(row.disturbed for row in rows):
        models = listed(dict.fromkeys(row.label for row in rows if row.disturbed))
        yield (
            f"Other processes disturbed {plural(count, 'run')} of {models}. Disturbed runs are "
            "marked and stay in the means, whose time and energy may be too high."
        )


def _with_score(row: Standing) -> str:
    headline = row.measures.headline
    return f"{row.label} ({headline.show(row.mean(headline))})"


def _is_ahead(row: Standing, other: Standing) -> bool:
    headline = row.measures.headline
    return (row.mean(headline) or 0.0) > (other.mean(headline) or 0.0)


def _beats(row: Standing, baseline: Standing) -> bool:
    return _is_ahead(row, baseline) and differ(row, baseline, row.measures.headline) is not False


def _where(row: Standing) -> str:
    return row.first["dataset"] if len(row.datasets) == 1 else plural(len(row.datasets), "dataset")
