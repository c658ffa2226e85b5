"""The answer is a decision in plain words, which the CLI, the console and the report all show."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from labconsole import metrics, text
from labconsole.conditions import label_wait
from labconsole.data.sources import catalogue
from labconsole.metrics import AUC, ENERGY, EPSILON, TIME, Metric
from labconsole.results import certainty, reversals, wording
from labconsole.results.baselines import CHANCE_AUC
from labconsole.results.gaps import left_out, missing_runs
from labconsole.results.groups import ComparisonGroup, Results
from labconsole.results.measures import STUDIED_MODEL
from labconsole.results.ranking import Ranking
from labconsole.results.schedules import instruction, practice
from labconsole.results.summary import ResultSummary, summarise
from labconsole.results.variant import VariantResult
from labconsole.results.wording import capitalised, figure
from labconsole.session.enums import Status

_USUAL_SENTENCES = 4  # Only a warning about the choice makes an answer longer.
_MOST_COMPARISONS = 4
_PERFECT = "A perfect score often means a leak, so check that no column gives the target away."
_PERFECT_SCORE = 0.9995  # This is shown as 1.000.


class _Subject(NamedTuple):
    """A sentence names the target of a user's file, and opens with any other dataset."""

    opening: str
    target: str


def answer(results: Results, *, net: bool = False) -> list[str]:
    """Return the sentences that every front end shows. There are none until a run has ended.

    Each of several comparisons gets one entry, which starts with what it was run on.
    """
    summaries, gaps = summarise(results), ", and ".join(left_out(results))
    if not summaries:
        failed = any(run.status == Status.FAILED for run in missing_runs(results))
        return [text.printable(f"There is no result from {gaps}.")] if failed else []
    endings = [f"This leaves out {gaps}."] if gaps else []
    if len(summaries) == 1:
        sentences = _sentences(summaries[0], net, _USUAL_SENTENCES - len(endings))
    else:
        shown = summaries if len(summaries) <= _MOST_COMPARISONS else summaries[:3]
        sentences = [
            " ".join([f"On {_place(each, summaries)}:", *_sentences(each, net, 2, placed=True)])
            for each in shown
        ]
        if more := len(summaries) - len(shown):
            sentences.append(f"The tables have {more} more comparisons.")
    return [text.printable(sentence) for sentence in (*sentences, *endings)]


def unbeaten(summary: ResultSummary) -> str:
    """Say so if the choice is not surely better than a trivial baseline."""
    if summary.best.trivial:
        return f"Nothing is recommended, since {summary.best.label} ignores the features."
    pair, baseline = summary.against_baseline(summary.choice or summary.best), summary.baseline
    if not (pair and baseline) or (summary.choice and pair.weakest[1].differ is not False):
        return ""
    score = figure(pair.metric, baseline.mean(pair.metric))
    rule = f"a guess that ignores the features ({baseline.label}, {score})"
    if not summary.choice:
        clearly = " clearly" if pair.leader is summary.best and not pair.weakest[1].exact else ""
        return f"Nothing is recommended, since no model{clearly} beats {rule}."
    return f"It does not surely beat {rule}."


def _sentences(summary: ResultSummary, net: bool, room: int, *, placed: bool = False) -> list[str]:
    if not summary.group.score:
        apart = text.listed(row.label for row in summary.group.rows if not summary.priced([row]))
        why = [f"The energy of {apart} is unknown or from another meter."] if apart else []
        return [*_of_commands(summary, net), *why]
    choice, best = summary.choice, summary.best
    subject = _Subject("", "") if placed else _subject(best)
    if not choice:
        who = [] if best.trivial else [f"The best that was tried is {practice(best)}."]
        return [unbeaten(summary), *who, _comparison(summary, best, None, subject, net)]
    epsilon = choice.mean(EPSILON)
    private = "" if epsilon is None else f", at an epsilon of {figure(EPSILON, epsilon)}"
    sentences = [
        f"{instruction(choice)}{private}.",
        _comparison(summary, choice, summary.rival, subject, net),
        *filter(None, [_passed_over(summary, choice) or _noise(summary, choice)]),
        *reversals.by_dataset(summary, choice),
        *filter(None, [unbeaten(summary), _PERFECT if _is_perfect(summary) else ""]),
    ]
    sentences += islice(reversals.reversals(summary, choice), max(room - len(sentences), 1))
    aside = _aside(summary, choice) if len(sentences) < room else ""
    return [*sentences, aside] if aside else sentences


def _comparison(
    summary: ResultSummary,
    row: VariantResult,
    rival: VariantResult | None,
    subject: _Subject,
    net: bool,
) -> str:
    """Give the row's score and cost, beside those of its rival."""
    score, cost = summary.ranking.metric, _cost(summary, row, rival, net)
    its = f"its {score.name}{subject.target and ' for'}{subject.target} is"
    if not rival:
        return capitalised(_join(f"{subject.opening}{its} {figure(score, row.mean(score))},", cost))
    pair, other = Ranking.between(row, rival, score), practice(rival, row)
    ours, theirs = _scores(pair, row, rival)
    claim = f"{its} {ours}, against {theirs} from {other},"
    if pair.weakest[1].differ or pair.is_level:
        how = "as well as" if pair.is_level else "better than"
        claim = f"it predicts{subject.target} {how} {other} ({score.name} {ours} against {theirs})"
    return capitalised(_join(subject.opening + claim, cost))


def _join(opening: str, cost: str) -> str:
    return f"{opening} for {cost}." if cost else f"{opening.removesuffix(',')}."


def _cost(
    summary: ResultSummary, row: VariantResult, rival: VariantResult | None, net: bool
) -> str:
    """Return a phrase such as "35% of the energy (1.20 J against 3.43 J)"."""
    cost, ours = summary.cost, summary.spent(row)
    if row.mean(cost) is None:
        return ""
    rival = rival if rival and summary.priced([rival]) else None
    name = wording.labelled(cost, _sources(filter(None, [row, rival])), net=net)
    each = " a dataset" if len(row.datasets) > 1 else ""
    why = _why_no_energy(summary.group) if cost is TIME else ""
    if not rival:
        return f"{figure(cost, ours)} of {name}{each}" + (f" ({why})" if why else "")
    theirs = summary.spent(rival)
    figures = "; ".join(
        filter(None, [f"{figure(cost, ours)} against {figure(cost, theirs)}{each}", why])
    )
    return f"{wording.share_of(ours, theirs, name)} ({figures})"


def _why_no_energy(group: ComparisonGroup) -> str:
    if all(row.mean(ENERGY) is not None for row in group.rows):
        return "their energies are from different meters"
    if _sources(group.rows) <= {None, "none"}:
        return "no meter recorded energy"
    return "the meter's record of energy has gaps"


def _passed_over(summary: ResultSummary, choice: VariantResult) -> str:
    """Say why a cheaper variant is not chosen, although it ties with the best."""
    for row in summary.priced(summary.ranking.tied):
        if summary.spent(row) < summary.spent(choice):
            auc = row.mean(AUC) or 1.0
            why = f"its AUC is worse than chance ({figure(AUC, auc)})"
            why = why if auc < CHANCE_AUC else "it does no better than a guess"
            return f"Although {row.label} is cheaper and scores about the same, {why}."
    return ""


def _noise(summary: ResultSummary, choice: VariantResult) -> str:
    """Say what the data cannot tell about the choice and its rival, and what would tell it."""
    if not summary.rival:
        return ""
    pair = Ranking.between(choice, summary.rival, summary.ranking.metric)
    if (test := pair.weakest[1]).differ or pair.is_level:
        return ""
    fix = certainty.what_would_tell(choice, pair.metric, test)
    if choice is summary.best or not pair.widest_gap:
        question = "which predicts better" if pair.tied else "whether that gap is real"
        return f"The data cannot tell {question}{fix}."
    most = wording.gap(pair.metric, pair.widest_gap)
    return f"The data cannot tell whether it is equal or up to {most} worse{fix}."


def _aside(summary: ResultSummary, choice: VariantResult) -> str:
    """Name what a user could save by accepting a lower score."""
    if not summary.rival:
        if baseline := summary.baseline:
            if unbeaten(summary):
                return "No other model that learns was compared with it."
            guess = figure(summary.ranking.metric, baseline.mean(summary.ranking.metric))
            return (
                f"Its only rival is a guess that ignores the features ({baseline.label}, {guess})."
            )
        return "No other model was compared with it."
    if not (row := summary.cheaper) or row is summary.rival:
        return ""
    score, who, test = summary.ranking.metric, practice(row, choice), summary.ranking.evidence[row]
    share = wording.share_of(summary.spent(row), summary.spent(choice), summary.cost.name, "its")
    doubt = "" if test.differ else ", and the data cannot tell whether that is really worse"
    if doubt and not _noise(summary, choice):  # That sentence would have said what can tell.
        doubt += certainty.what_would_tell(choice, score, test).replace(", but", ", though")
    who = who if row.label.startswith(who.split()[0]) else capitalised(who)
    return f"{who} takes {share} but scores {figure(score, row.mean(score))}{doubt}."


def _of_commands(summary: ResultSummary, net: bool) -> Iterator[str]:
    ranking, best = summary.ranking, summary.best
    if not ranking.runner_up:
        yield f"{best.label} takes {_cost(summary, best, None, net)}."
        return
    rival, test = ranking.weakest
    cost = _cost(summary, best, ranking.runner_up if test.differ else rival, net)
    if test.differ:
        yield f"{best.label} is the cheapest."
        yield f"Beside {ranking.runner_up.label}, it takes {cost}."
        return
    yield "The runs do not show which is the cheapest."
    yield f"Beside {rival.label}, {best.label} takes {cost}."
    if test.doubt:
        yield f"That is not sure: {test.doubt.reason}."
    else:
        yield f"To tell them apart, {certainty.remedy(best, summary.cost)}."


def _is_perfect(summary: ResultSummary) -> bool:
    scores = (summary.ranking.metric, metrics.headline(summary.best.measures.task))
    values = (summary.best.mean(score) or 0.0 for score in scores if score.higher_is_better)
    return any(_PERFECT_SCORE <= value <= 1 for value in values)


def _subject(best: VariantResult) -> _Subject:
    about = best.first.get("summary") or {}
    if len(best.datasets) > 1:
        return _Subject(f"on average over {best.where}, ", "")
    is_file = about.get("task_id") is None and not catalogue.named(about.get("source") or "")
    if is_file and about.get("target"):
        return _Subject("", f" {text.quoted(about['target'])}")
    return _Subject(f"on {best.where}, ", "")


def _place(summary: ResultSummary, among: Sequence[ResultSummary]) -> str:
    """Return what tells this comparison from others, such as "drift (generated) in time order"."""
    best = summary.best
    place = best.where
    if len(best.datasets) > 1 and any(other.best.measures != best.measures for other in among):
        place += f" of {best.measures.task}"
    if best.first.get("protocol") == "temporal":
        place += " in time order"
        if wait := label_wait(best.first):
            place += f", {wait}"
    if (scenario := best.first.get("scenario")) and scenario not in place:
        place += f" in the scenario {scenario}"
    return place


def _scores(pair: Ranking, *rows: VariantResult) -> list[str]:
    means = (row.mean(pair.metric) for row in rows)
    return wording.figures(pair.metric, *means, apart=bool(pair.weakest[1].differ))


def _mean_name(ranking: Ranking, net: bool = False) -> str:
    name = wording.labelled(ranking.metric, _sources(ranking.rows), net=net)
    return f"mean {name}" if len(ranking.leader.datasets) > 1 else name


def _sources(rows: Iterable[VariantResult]) -> set[object]:
    return {run.get("energy_source") for row in rows for run in row.runs}


def leaders(groups: Iterable[ComparisonGroup], metric: Metric, *, net: bool = False) -> list[str]:
    """Say who leads in this metric among each set of rivals, with the test and its figures."""
    return [
        _who_leads(ranking, net, group)
        for group in groups
        if len(group.rows) > 1
        for ranking in group.rankings(metric)
    ]


def _who_leads(ranking: Ranking, net: bool, group: ComparisonGroup) -> str:
    metric, leader, count = ranking.metric, ranking.leader, len(ranking.rows)
    who = leader.label + (", a baseline that ignores the features," if leader.trivial else "")
    name, opening = _mean_name(ranking, net), f"On {leader.where}, " if leader.where else ""
    if not (rival := ranking.runner_up):
        return capitalised(
            f"{opening}the {name} of {who} is {figure(metric, leader.mean(metric))}."
        )
    among = "" if count == 2 else f" of {count} models" if group.score else f" of {count}"
    if metric.uses_energy and len({r.leader.meter for r in group.rankings(metric)}) > 1:
        among += " on its meter"
    if ranking.baselines_aside:
        among += ", baselines aside"
    ours, theirs = _scores(Ranking(metric, [leader, rival]), leader, rival)
    return (
        f"{opening}{who} has the {'highest' if metric.higher_is_better else 'lowest'} {name}"
        f"{among}: {ours}, against {theirs} for {rival.label}. "
        f"{capitalised(certainty.in_full(ranking))}."
    )


def studied_model_lines(summaries: Sequence[ResultSummary]) -> Iterator[str]:
    """Say how the study's model stands against each best model that it is not."""
    for summary in summaries:
        best, metric = summary.best, summary.ranking.metric
        for row in summary.ranking.rows[1:]:
            if summary.group.score and row.label == STUDIED_MODEL:
                ours, theirs = _scores(pair := Ranking(metric, [best, row]), row, best)
                yield _join(
                    f"{row.label}, the study's model, scores {ours} on "
                    f"{_place(summary, summaries)}, against {theirs} for {best.label} "
                    f"({certainty.in_short(pair)}),",
                    _cost(summary, row, best, net=False),
                )
