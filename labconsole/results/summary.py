"""What won, by how much, at what cost and how surely, for the report, `run` and the console.

Light to import.
"""

from collections.abc import Iterable, Iterator, Sequence

from labconsole import text
from labconsole.conditions import Run
from labconsole.metrics import Metric
from labconsole.power.identity import label_of
from labconsole.results import wording
from labconsole.results.cautions import where
from labconsole.results.certainty import Verdict
from labconsole.results.groups import Contest, Why, contests_in
from labconsole.results.measures import STUDIED_MODEL
from labconsole.results.ranking import VariantResult
from labconsole.results.wording import capitalised, figure

MOST_SENTENCES = 4
# How much a line says. Each leaves out what the one before did, and this too.
_FULL, _NO_TEST, _NO_PLACE, _NO_COST, _NO_RIVAL, _NO_PLACES, _NO_MARGIN = _DETAILS = range(7)


def answer(contests: Sequence[Contest], *, net: bool = False) -> list[str]:
    """At most MOST_SENTENCES. The more contests share them, the less each gets."""
    told = [_Telling(contest, contests, net=net) for contest in contests]
    if len(told) == 1:
        return list(told[0].sentences())
    if len(told) == 2:
        return [sentence for each in told for sentence in each.two_sentences()]
    shown = told if len(told) <= MOST_SENTENCES else told[: MOST_SENTENCES - 1]
    rest = [f"{len(told) - len(shown)} more comparisons follow."] * (shown is not told)
    return [*(each.line(_FULL) for each in shown), *rest]


def outcome_line(runs: Iterable[Run], width: int | None = None) -> str:
    """The fullest wording that fits `width`, or else the shortest. Empty if no run finished."""
    return line_of(contests_in(runs), width)


def line_of(contests: Sequence[Contest], width: int | None = None) -> str:
    told = [_Telling(contest, contests) for contest in contests]
    for detail in _DETAILS:
        line = text.printable(" ".join(each.line(detail) for each in told))
        if width is None or len(line) <= width:
            break
    return line


def studied_model_lines(contests: Sequence[Contest]) -> Iterator[str]:
    """How the study's own model stands against each winner that it is not."""
    for contest in contests:
        for row in contest.verdict.found:
            if contest.score and row.label == STUDIED_MODEL:
                yield _Telling(contest, contests).of_the_studied(row)


class _Telling:
    def __init__(self, contest: Contest, among: Sequence[Contest], *, net: bool = False) -> None:
        self.contest, self.winner, self.verdict = contest, contest.winner, contest.verdict
        self.runner_up = next(iter(self.verdict.found), None)
        costed = contest.costed(contest.cost)
        self.sources = {run.get("energy_source") for row in costed for run in row.runs}
        self.cost_name = wording.labelled(contest.cost, self.sources, net=net)
        self.place, self.one_of_several = _place(contest, among), len(among) > 1

    def sentences(self) -> Iterator[str]:
        yield f"{self._who()}."
        if self.runner_up:
            yield f"{capitalised(self.verdict.in_full())}."
        elif self.contest.score:
            yield "No other model finished beside it, so nothing is compared."
        if cost := self._what_cost():
            yield f"{cost}."
        if verdict := self._cost_verdict():
            yield f"{capitalised(verdict.of_the_gap(self.cost_name))}."

    def two_sentences(self) -> Iterator[str]:
        yield f"{self._who()}{f' ({self.verdict.in_short()})' if self.runner_up else ''}."
        if cost := self._what_cost():
            verdict = self._cost_verdict()
            yield f"{cost}{f'; that gap is {verdict.in_short()}' if verdict else ''}."

    def line(self, detail: int) -> str:
        metric, label = self.verdict.metric, self.winner.label
        placed = detail < _NO_PLACE or (self.one_of_several and detail < _NO_PLACES)
        place = f" on {self.place}" if self.place and placed else ""
        name = self._name(metric, detail)
        mean = "mean " if len(self.winner.datasets) > 1 else ""
        value = f"{mean}{name} {figure(metric, self.winner.mean(metric))}"
        cost = self._short_cost(detail) if self.contest.score and detail < _NO_COST else ""
        if not self.runner_up:
            return f"{label}{place}: {value}{cost}."
        found = self.verdict.weakest[1]
        lead = self._lead_over(self.runner_up)
        size = " ".join(filter(None, [wording.gap(metric, lead), metric.unit, name]))
        margin = self._margin(self.runner_up)
        if tied := self.verdict.tied:
            rivals = tied[0].label if len(tied) == 1 else f"{len(tied)} others"
            opening = f"{label} ties with {rivals}{place}"
            if detail >= _NO_RIVAL:
                return f"{opening}{f', {size} ahead' * (detail < _NO_MARGIN and bool(lead))}."
            test = f" (within the noise by {found.method})" * (detail == _FULL and not found.exact)
            return f"{opening}: {value}, {margin}{test}{cost}."
        sure = self.verdict.in_short(test=detail == _FULL)
        opening = f"{label} {'wins' if found.differ else 'leads'}{place}"
        if detail >= _NO_RIVAL:
            return f"{opening}{f' by {size}' * (detail < _NO_MARGIN)} ({sure})."
        return f"{opening}: {value}, {margin} ({sure}){cost}."

    def of_the_studied(self, row: VariantResult) -> str:
        contest, metric = self.contest, self.verdict.metric
        sure = Verdict.between([self.winner, row], metric).in_short()
        gap = wording.gap(metric, self._lead_over(row))
        ours, theirs = contest.spent(row), contest.spent(self.winner)
        compares = min(ours, theirs) > 0 and row.meter == self.winner.meter
        cost = f", at {wording.times(ours / theirs)} its {self.cost_name}" if compares else ""
        return (
            f"{row.label}, the study's model, scores {figure(metric, row.mean(metric))} on "
            f"{self.place}: {gap} behind {self.winner.label} ({sure}){cost}."
        )

    def _who(self) -> str:
        metric = self.verdict.metric
        name = "mean " * (len(self.winner.datasets) > 1) + self._name(metric, _FULL)
        value = figure(metric, self.winner.mean(metric))
        who = self.winner.label + ", a baseline that ignores the features," * self.winner.trivial
        opening = f"On {self.place}, " if self.place else ""
        if not self.runner_up:
            return capitalised(f"{opening}the {name} of {who} is {value}")
        extreme = "highest" if metric.higher_is_better else "lowest"
        of = f" of {len(self.verdict.found) + 1}" * (len(self.verdict.found) > 1)
        models = " models" * bool(of and self.contest.score)
        margin = self._margin(self.runner_up)
        return f"{opening}{who} has the {extreme} {name}{of}{models}: {value}, {margin}"

    def _lead_over(self, rival: VariantResult) -> float:
        metric = self.verdict.metric
        return (self.winner.mean(metric) or 0.0) - (rival.mean(metric) or 0.0)

    def _margin(self, rival: VariantResult) -> str:
        metric = self.verdict.metric
        ours, theirs = (row.mean(metric) or 0.0 for row in (self.winner, rival))
        if self.verdict.found[rival].exact:
            return f"level with {rival.label}"
        if self.contest.score:
            return f"{wording.gap(metric, ours - theirs)} ahead of {rival.label}"
        if ours <= 0:
            return f"against {figure(metric, theirs)} for {rival.label}"
        return f"and {rival.label} takes {wording.times_as_much(theirs / ours)}"

    def _what_cost(self) -> str:
        contest, cost = self.contest, self.contest.cost
        if not contest.score or self.winner.mean(cost) is None:
            return ""
        ours = contest.spent(self.winner)
        if not contest.cheap_rival:
            return f"Its {self.cost_name} is {figure(cost, ours)}"
        rival, why = contest.cheap_rival
        theirs = contest.spent(rival)
        if why is Why.NEXT_CHEAPEST:
            more = wording.times_as_much(theirs / ours) if ours > 0 else figure(cost, theirs)
            aside = not rival.trivial and any(row.trivial for row in contest.rows)
            return (
                f"{self.winner.label} also takes the least {self.cost_name}"
                f"{', baselines aside' * aside}: {figure(cost, ours)}, and {rival.label}, {why}, "
                f"takes {more}"
            )
        takes = f"{'more' if ours > theirs else 'less'} {self.cost_name} than"
        if min(ours, theirs) > 0:  # net energy may not be
            takes = f"{wording.multiple(ours / theirs, self.cost_name)} of"
        who = self.winner.label + ", the cheapest of those that tie," * contest.wins_its_tie_on_cost
        return (
            f"{who} takes {takes} {rival.label} ({figure(cost, ours)} against "
            f"{figure(cost, theirs)}), {why}, which scores "
            f"{figure(contest.score, rival.mean(contest.score))}"
        )

    def _short_cost(self, detail: int) -> str:
        contest = self.contest
        ours, name = contest.spent(self.winner), self._name(contest.cost, detail)
        if self.winner.mean(contest.cost) is None:
            return ""
        if not contest.cheap_rival or min(ours, contest.spent(contest.cheap_rival[0])) <= 0:
            label = label_of(self.sources) if contest.cost.uses_energy else None
            mark = f" {label.short.removesuffix('.')}" if label else ""  # a full stop follows
            return f", {contest.cost.name} {figure(contest.cost, ours)}{mark}"
        rival, why = contest.cheap_rival
        other = f"the {name} of {rival.label}"
        other += f", {why}" if detail == _FULL else ", which ties" * (why is Why.TIED)
        whose = f"its {name}" if rival is self.runner_up and len(self.verdict.tied) < 2 else other
        return f", at {wording.times(ours / contest.spent(rival))} {whose}"

    def _cost_verdict(self) -> Verdict | None:
        if not self.contest.cheap_rival:
            return None
        return Verdict.between([self.winner, self.contest.cheap_rival[0]], self.contest.cost)

    def _name(self, metric: Metric, detail: int) -> str:
        if metric is self.contest.score:
            return metric.name if detail == _FULL else metric.short
        label = label_of(self.sources) if metric.uses_energy and detail > _FULL else None
        return f"{label.short} {metric.name}" if label else self.cost_name


def _place(contest: Contest, among: Sequence[Contest]) -> str:
    """Such as "drift (generated) in time order". Empty for plain commands."""
    first = contest.winner.first
    if first.get("dataset") is None:
        return ""
    place = where(contest.winner)
    if left_out := contest.datasets_left_out:
        place += f" (leaving out {text.plural(left_out, 'dataset')} without every model's result)"
    if len(contest.winner.datasets) > 1 and len({c.winner.measures for c in among}) > 1:
        place += f" of {contest.winner.measures.task}"
    if first.get("protocol") == "temporal":
        place += " in time order" + (f", delay {first['delay']}" if first.get("delay") else "")
    return place
