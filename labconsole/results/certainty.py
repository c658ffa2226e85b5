"""How sure a lead is, in words that name the test. Light to import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from labconsole import text
from labconsole.metrics import Fold, Metric
from labconsole.results import wording
from labconsole.results.differences import Evidence, Method, evidence
from labconsole.results.ranking import VariantResult, best_first, contenders
from labconsole.results.wording import listed
from labconsole.session.enums import RunKind
from labconsole.statistics.levels import FEWEST_DATASETS


@dataclass(frozen=True)
class Verdict:
    """How a leader stands against its rivals, which is as `standings.places` has it."""

    metric: Metric
    leader: VariantResult
    found: Mapping[VariantResult, Evidence]  # against each rival, the closest first

    @classmethod
    def of(cls, rivals: Sequence[VariantResult], metric: Metric) -> "Verdict":
        return cls.between(contenders(rivals, metric), metric)

    @classmethod
    def between(cls, rows: Sequence[VariantResult], metric: Metric) -> "Verdict":
        """With baselines too, if they are among the rows."""
        leader, *others = best_first(rows, metric)
        return cls(metric, leader, {other: evidence(leader, other, metric) for other in others})

    @property
    def tied(self) -> list[VariantResult]:
        return [row for row, found in self.found.items() if found.differ is False]

    @property
    def weakest(self) -> tuple[VariantResult, Evidence]:
        """The rival against which the lead is least sure. Among ties, one that took a test."""

        def strength(found: Evidence) -> tuple[int, bool, bool, float]:
            by_sign = found.method is Method.SIGN
            return (False, None, True).index(found.differ), found.exact, by_sign, -found.p * by_sign

        return min(self.found.items(), key=lambda pair: strength(pair[1]))

    def in_short(self, *, test: bool = True) -> str:
        """Such as "sure by sign test"."""
        _, found = self.weakest
        by = f" by {found.method}" if test and found.method else ""
        if found.differ is None:
            signed = found.datasets >= FEWEST_DATASETS
            return f"not sure{f' by {Method.SIGN}' * test}" if signed else "untested"
        if not found.differ:
            return f"a tie{by}"
        return f"sure{' on these datasets' * _is_local(found)}{by}"

    def in_full(self, subject: str = "the lead") -> str:
        """A clause that gives the test and its figures."""
        rival, found = self.weakest
        many = len(self.found) > 1
        if found.differ is None:
            fix = remedy(self.leader, self.metric)
            if found.datasets >= FEWEST_DATASETS:
                over = f" over {rival.label}" * many
                return f"{subject}{over} is not sure: it holds on {_signs(found)}, so {fix}"
            return f"{subject} cannot be tested yet: {fix}"
        if found.method is None:
            return f"it is an exact tie with {listed((row.label for row in self.tied), 4)}"
        if found.method is Method.SIGN:
            held = "against each rival it holds on" if many else "it holds on"
            least = " at least" * (many and found.agreeing < found.datasets)
            return f"{subject} is sure: {held}{least} {_signs(found)}"
        test = self._interval(rival, found)
        if not found.differ:
            tied = listed((row.label for row in self.tied), 4)
            return f"it is a tie with {tied} ({test}){self._closer_but_beaten()}"
        if not _is_local(found):
            return f"{subject} is sure ({test})"
        if found.datasets < FEWEST_DATASETS:
            return f"{subject} is sure on these datasets ({test}), too few to speak for others"
        return f"{subject} is sure on these datasets ({test}), but holds on only {_signs(found)}"

    def of_the_gap(self, name: str) -> str:
        """As `in_full`, for two rows of which neither has been called the leader."""
        rival, found = self.weakest
        if found.differ is not False:
            return self.in_full(f"the gap in {name}")
        return f"in {name} the two tie" + (
            f" ({self._interval(rival, found)})" if found.method else ""
        )

    def _closer_but_beaten(self) -> str:
        """Each pair has noise of its own, so a tie may lie further off than a sure loser."""
        closer = list(self.found)[: list(self.found).index(self.tied[-1])]
        beaten = listed((row.label for row in closer if self.found[row].differ), 3)
        return f", though its smaller lead over {beaten} is steadier, and sure" * bool(beaten)

    def _interval(self, rival: VariantResult, found: Evidence) -> str:
        if found.ratio:
            ends = wording.span(text.number, found.ratio.low or 0.0, found.ratio.high or 0.0)
            return f"95% {found.method}: {rival.label} takes {ends} times as much"
        sign = 1 if self.metric.higher_is_better else -1
        low, high = sorted(sign * (end or 0.0) for end in (found.lead.low, found.lead.high))
        ends = f"{wording.span(self.metric.show, low, high)} {self.metric.unit}".strip()
        over = f" over {rival.label}" * (len(self.found) > 1 and self.tied != [rival])
        return f"95% {found.method}: a gap of {ends}{over}"


def certainty(rivals: Sequence[VariantResult], metric: Metric) -> str:
    """How sure the best one's lead is, as a sentence that names its test."""
    return f"{wording.capitalised(Verdict.of(rivals, metric).in_full())}."


def remedy(row: VariantResult, metric: Metric) -> str:
    """What would give this row's figure an interval."""
    if row.first["kind"] == RunKind.MEASURE:
        how = "" if metric.fold is Fold.COST else ", with different seeds"
        return f"record several runs of each{how}"
    if metric.fold is Fold.COST:
        return "run with --repeats 5"
    return (
        f"run with {'--seeds 0,1,2' if row.first.get('protocol') == 'temporal' else '--splits 5'}"
    )


def _is_local(found: Evidence) -> bool:
    """Whether it is about several datasets, and says nothing of others."""
    return found.datasets > 1 and found.method is not Method.SIGN


def _signs(found: Evidence) -> str:
    return f"{found.agreeing} of {found.datasets} datasets ({Method.SIGN}, {wording.p_is(found.p)})"
