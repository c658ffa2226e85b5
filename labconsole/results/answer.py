"""Puts summaries into words: in full for the report, and as a line for `run` and the console."""

from collections.abc import Iterable, Iterator, Sequence

from labconsole import text
from labconsole.conditions import label_wait
from labconsole.data.sources import catalogue
from labconsole.metrics import Metric
from labconsole.power.identity import label_of
from labconsole.results import certainty, wording
from labconsole.results.groups import ComparisonGroup, Results
from labconsole.results.measures import STUDIED_MODEL
from labconsole.results.ranking import Ranking
from labconsole.results.summary import ResultSummary, RivalReason, summarise
from labconsole.results.variant import VariantResult
from labconsole.results.wording import capitalised, figure

MOST_SENTENCES = 4
_PERFECT = "A perfect score often means a leak, so check that no column gives the target away."
_PERFECT_SCORE = 0.9995  # This is shown as 1.000.


def answer(results: Results, *, net: bool = False) -> list[str]:
    """Return the sentences that every front end shows. There are none until a run has ended."""
    summaries = summarise(results)
    if len(summaries) == 1:
        return list(_in_full(summaries[0], net))
    lines = [_line(summary, _place(summary, summaries), net) for summary in summaries]
    if len(lines) > MOST_SENTENCES:
        lines[MOST_SENTENCES - 1 :] = [
            f"{len(lines) - MOST_SENTENCES + 1} more comparisons follow."
        ]
    return lines


def answer_line(summaries: Sequence[ResultSummary], width: int | None = None) -> str:
    """The line is abbreviated if it is longer than `width`. It is empty if no run finished."""
    places = {summary: _place(summary, summaries) for summary in summaries}
    line = " ".join(_line(summary, place, net=False) for summary, place in places.items())
    if width is not None and len(line) > width:
        line = " ".join(
            _abbreviated(s, place if summaries[1:] else "") for s, place in places.items()
        )
    return text.printable(line)


def leaders(groups: Iterable[ComparisonGroup], metric: Metric, *, net: bool = False) -> list[str]:
    """Says who leads in this metric among each set of rivals, and how surely."""
    return [
        " ".join(_who_leads(ranking, ranking.leader.where, net, group))
        for group in groups
        if len(group.rows) > 1
        for ranking in group.rankings(metric)
    ]


def studied_model_lines(summaries: Sequence[ResultSummary]) -> Iterator[str]:
    """Says how the study's model stands against each winner that it is not."""
    for summary in summaries:
        winner, metric = summary.winner, summary.ranking.metric
        for row in summary.ranking.rows[1:]:
            if summary.group.score and row.label == STUDIED_MODEL:
                pair = Ranking(metric, [winner, row])
                ours, theirs, cost = summary.spent(row), summary.spent(winner), ""
                if min(ours, theirs) > 0 and row.meter == winner.meter:
                    cost = f", at {wording.times(ours / theirs)} its {_cost_name(summary)}"
                yield (
                    f"{row.label}, the study's model, scores {figure(metric, row.mean(metric))} on "
                    f"{_place(summary, summaries)}: {_gap(pair)} behind {winner.label} "
                    f"({certainty.in_short(pair)}){cost}."
                )


def _in_full(summary: ResultSummary, net: bool) -> Iterator[str]:
    leads = list(_who_leads(summary.ranking, _place(summary, [summary]), net, summary.group))
    yield " ".join([*_doubts(summary), leads[0]])
    yield from leads[1:]
    if not summary.group.score:
        return
    if not summary.ranking.runner_up:
        yield "No other model finished beside it, so nothing is compared."
    name = _cost_name(summary, net)
    if summary.winner.mean(summary.cost) is not None:
        yield f"{_what_it_costs(summary, name)}."
    if pair := summary.cost_ranking:
        yield f"{capitalised(certainty.of_the_gap(pair, name))}."


def _is_perfect(summary: ResultSummary) -> bool:
    metric = summary.winner.measures.headline
    score = summary.winner.mean(metric) or 0.0
    return bool(summary.group.score) and metric.higher_is_better and _PERFECT_SCORE <= score <= 1


def _doubts(summary: ResultSummary, *, brief: bool = False) -> list[str]:
    """Return a sentence if the best score is perfect, or not surely above a trivial baseline's."""
    if not summary.unbeaten and _is_perfect(summary):
        return ["A perfect score: a leak?" if brief else _PERFECT]
    if not (pair := summary.unbeaten):
        return []
    [baseline] = (row for row in pair.rows if row is not summary.winner)
    ahead = pair.leader is summary.winner and not pair.weakest[1].exact
    beats, value = (
        "surely beats" if ahead else "beats",
        figure(pair.metric, baseline.mean(pair.metric)),
    )
    if brief:
        return [f"No model {beats} {baseline.label} ({value})."]
    return [f"No model {beats} the trivial baseline {baseline.label} ({pair.metric.name} {value})."]


def _who_leads(ranking: Ranking, place: str, net: bool, group: ComparisonGroup) -> Iterator[str]:
    metric, who, count = ranking.metric, ranking.leader.label, len(ranking.rows)
    name, value = _mean_name(ranking, net), figure(metric, ranking.leader.mean(metric))
    if ranking.leader.trivial:
        who += ", a baseline that ignores the features,"
    opening = f"On {place}, " if place else ""
    if count == 1:
        yield capitalised(f"{opening}the {name} of {who} is {value}.")
        return
    among = "" if count == 2 else f" of {count} models" if group.score else f" of {count}"
    if metric.uses_energy and len({r.leader.meter for r in group.rankings(metric)}) > 1:
        among += " on its meter"
    if ranking.baselines_aside:
        among += ", baselines aside"
    extreme = "highest" if metric.higher_is_better else "lowest"
    yield f"{opening}{who} has the {extreme} {name}{among}: {value}, {_margin(ranking)}."
    yield f"{capitalised(certainty.in_full(ranking))}."


def _what_it_costs(summary: ResultSummary, name: str) -> str:
    winner, rival, reason = summary.winner, summary.cost_rival, summary.rival_reason
    cost, score, ours = summary.cost, summary.ranking.metric, summary.spent(summary.winner)
    if rival is None:
        return f"Its {name} is {figure(cost, ours)}"
    theirs = summary.spent(rival)
    if reason is RivalReason.NEXT_CHEAPEST:
        more = wording.times_as_much(theirs / ours) if ours > 0 else figure(cost, theirs)
        aside = ", baselines aside" if summary.group.ranking(winner, cost).baselines_aside else ""
        return (
            f"{winner.label} also takes the least {name}{aside}: {figure(cost, ours)}, and "
            f"{rival.label}, {reason}, takes {more}"
        )
    takes = f"{'more' if ours > theirs else 'less'} {name} than"
    if min(ours, theirs) > 0:  # Net energy can be negative.
        takes = f"{wording.multiple(ours / theirs, name)} of"
    cheapest = ", the cheapest of those that tie," if summary.is_cheapest_of_its_tie else ""
    return (
        f"{winner.label}{cheapest} takes {takes} {rival.label} ({figure(cost, ours)} against "
        f"{figure(cost, theirs)}), {reason}, which scores {figure(score, rival.mean(score))}"
    )


def _line(summary: ResultSummary, place: str, net: bool) -> str:
    ranking, cost = (
        summary.ranking,
        _cost_clause(summary, _cost_name(summary, net), net, reason=True),
    )
    value = figure(ranking.metric, summary.winner.mean(ranking.metric))
    opening = f"{_outcome(summary, place)}: {_mean_name(ranking, net)} {value}"
    if not ranking.runner_up:
        return f"{opening}{cost}."
    test, sure = ranking.weakest[1], f" ({certainty.in_short(ranking)})"
    if ranking.tied:
        sure = "" if test.exact else f" (within the noise by {test.method})"
    return f"{opening}, {_margin(ranking)}{sure}{cost}."


def _abbreviated(summary: ResultSummary, place: str) -> str:
    """Beside other summaries, the place takes the room of the cost."""
    ranking, metric = summary.ranking, summary.ranking.metric
    label = label_of(_sources(summary.group.rivals(summary.winner, summary.cost)))
    cost_name = summary.cost.name
    if label and summary.cost.uses_energy:
        cost_name = f"{label.short} {cost_name}"
    name = metric.short if summary.group.score else cost_name
    opening, cost = (
        _outcome(summary, place, brief=True),
        "" if place else _cost_clause(summary, cost_name),
    )
    if ranking.tied or not ranking.runner_up:
        return f"{opening}: {name} {figure(metric, summary.winner.mean(metric))}{cost}."
    size = " ".join(filter(None, [_gap(ranking), metric.unit, name]))
    return f"{opening} by {size} ({certainty.in_short(ranking, name_test=False)}){cost}."


def _outcome(summary: ResultSummary, place: str, *, brief: bool = False) -> str:
    """Such as "mlp wins on digits". A model that is no better than a baseline never wins."""
    ranking = summary.ranking
    words = [*_doubts(summary, brief=brief), ranking.leader.label]
    if tied := ranking.tied:
        words += ["ties with", f"{len(tied)} others" if tied[1:] else tied[0].label]
    elif ranking.runner_up:
        words.append("wins" if ranking.weakest[1].differ and not summary.unbeaten else "leads")
    return " ".join([*words, "on", place] if place else words)


def _cost_clause(
    summary: ResultSummary, name: str, net: bool = False, *, reason: bool = False
) -> str:
    ranking, rival, ours = summary.ranking, summary.cost_rival, summary.spent(summary.winner)
    if not summary.group.score or summary.winner.mean(summary.cost) is None:
        return ""
    if rival is None or min(ours, summary.spent(rival)) <= 0:
        label = label_of(_sources([summary.winner])) if summary.cost.uses_energy else None
        flag = f" {label.short.removesuffix('.')}" if label else ""  # A full stop follows.
        name = wording.labelled(summary.cost, (), net=net)
        return f", {name} {figure(summary.cost, ours)}{flag}"
    whose = f"the {name} of {rival.label}"
    if rival is ranking.runner_up and len(ranking.tied) < 2 and (reason or ranking.tied):
        whose = f"its {name}"  # The line has just named that rival.
    elif reason:
        whose += f", {summary.rival_reason}"
    return f", at {wording.times(ours / summary.spent(rival))} {whose}"


def _margin(ranking: Ranking) -> str:
    (leader, rival), metric = ranking.rows[:2], ranking.metric
    ours, theirs = leader.mean(metric) or 0.0, rival.mean(metric) or 0.0
    if ranking.evidence[rival].exact:
        return f"level with {rival.label}"
    if not metric.unit:
        return f"{_gap(ranking)} ahead of {rival.label}"
    if ours <= 0:
        return f"against {figure(metric, theirs)} for {rival.label}"
    return f"and {rival.label} takes {wording.times_as_much(theirs / ours)}"


def _gap(ranking: Ranking) -> str:
    ours, theirs = (row.mean(ranking.metric) or 0.0 for row in ranking.rows[:2])
    return wording.gap(ranking.metric, ours - theirs)


def _mean_name(ranking: Ranking, net: bool) -> str:
    name = wording.labelled(ranking.metric, _sources(ranking.rows), net=net)
    return f"mean {name}" if len(ranking.leader.datasets) > 1 else name


def _cost_name(summary: ResultSummary, net: bool = False) -> str:
    rows = summary.group.rivals(summary.winner, summary.cost)
    return wording.labelled(summary.cost, _sources(rows), net=net)


def _sources(rows: Iterable[VariantResult]) -> set[object]:
    return {run.get("energy_source") for row in rows for run in row.runs}


def _place(summary: ResultSummary, among: Sequence[ResultSummary]) -> str:
    """Such as "drift (generated) in time order". Plain commands have none."""
    winner = summary.winner
    place = winner.where
    about = winner.first.get("summary") or {}
    is_file = about.get("task_id") is None and not catalogue.named(about.get("source") or "")
    if is_file and about.get("target") and len(winner.datasets) == 1:
        place += f" (target {text.quoted(about['target'])})"
    if left_out := summary.group.datasets_left_out:
        place += f" (leaving out {text.plural(left_out, 'dataset')} without every model's result)"
    if len(winner.datasets) > 1 and any(
        other.winner.measures != winner.measures for other in among
    ):
        place += f" of {winner.measures.task}"
    if winner.first.get("protocol") == "temporal":
        place += " in time order"
        if wait := label_wait(winner.first):
            place += f", {wait}"
    if (scenario := winner.first.get("scenario")) and scenario not in place:
        place += f" in the scenario {scenario}"
    return place
