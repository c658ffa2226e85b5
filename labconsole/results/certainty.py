"""Says how sure a ranking's lead is, in words that name the test."""

from labconsole import text
from labconsole.metrics import Fold, Metric
from labconsole.results import wording
from labconsole.results.differences import Evidence, Method
from labconsole.results.ranking import Ranking
from labconsole.results.variant import VariantResult
from labconsole.session.enums import RunKind
from labconsole.statistics.levels import FEWEST_DATASETS


def in_short(ranking: Ranking) -> str:
    """Return a phrase such as "sure by sign test"."""
    rival, test = ranking.weakest
    if test.doubt:
        return "not sure"
    if test.differ is None and test.datasets < FEWEST_DATASETS:
        return "untested"
    if test.differ is None:
        return f"not sure by {Method.SIGN}"
    words = "sure on these datasets" if _is_local(test) else "sure"
    if not test.differ:
        words = "a tie" if rival in ranking.tied else "not sure"
    return f"{words} by {test.method}" if test.method else words


def in_full(ranking: Ranking) -> str:
    """Return a clause with the test and its figures."""
    rival, test = ranking.weakest
    many = len(ranking.rows) > 2
    tied = text.listed((row.label for row in ranking.tied), 4)
    if test.doubt:
        return f"the lead{f' over {rival.label}' if many else ''} is not sure: {test.doubt.reason}"
    if test.differ is None:
        fix = remedy(ranking.leader, ranking.metric)
        if test.datasets < FEWEST_DATASETS:
            return f"the lead cannot be tested yet: {fix}"
        over = f" over {rival.label}" if many else ""
        return f"the lead{over} is not sure: it holds on {_signs(test)}, so {fix}"
    if test.method is None:
        return f"it is an exact tie with {tied}"
    if test.method is Method.SIGN:
        held = "against each rival it holds on" if many else "it holds on"
        least = " at least" if many and test.agreeing < test.datasets else ""
        return f"the lead is sure: {held}{least} {_signs(test)}"
    interval = _interval(ranking)
    if not test.differ and rival not in ranking.tied:
        return f"the lead is not sure ({interval})"
    if not test.differ:
        return f"it is a tie with {tied} ({interval}){_closer_but_beaten(ranking)}"
    if not _is_local(test):
        return f"the lead is sure ({interval})"
    if test.datasets < FEWEST_DATASETS:
        return f"the lead is sure on these datasets ({interval}), too few to speak for others"
    return f"the lead is sure on these datasets ({interval}), but holds on only {_signs(test)}"


def what_would_tell(row: VariantResult, metric: Metric, test: Evidence) -> str:
    """Return the end of "The data cannot tell", which says what would test or narrow a gap."""
    if test.differ is None:
        return f": {remedy(row, metric)}"
    more = "more rows" if row.splits > 1 else "more rows or --splits 5"
    if row.first.kind == RunKind.MEASURE or test.method is Method.RUNS:
        more = "more runs"
    elif row.first.get("protocol") == "temporal":
        more = "a longer stream"
    return f", but {more} might"


def remedy(row: VariantResult, metric: Metric) -> str:
    """Says what would give this row's figure an interval."""
    if row.first.kind == RunKind.MEASURE:
        how = "" if metric.fold is Fold.COST else ", with different seeds"
        return f"record {'more' if row.runs[1:] else 'several'} runs of each{how}"
    if metric.fold is Fold.COST:
        return f"run with --repeats {5 if row.repeats < 5 else 2 * row.repeats}"
    temporal = row.first.get("protocol") == "temporal"
    return "run with --seeds 0,1,2" if temporal else "run with --splits 5"


def _closer_but_beaten(ranking: Ranking) -> str:
    """Each pair has its own noise, so a tie may lie further off than a sure loser."""
    closer = ranking.rows[1 : ranking.rows.index(ranking.tied[-1])]
    beaten = text.listed((row.label for row in closer if ranking.evidence[row].differ), 3)
    return f", though its smaller lead over {beaten} is steadier, and sure" if beaten else ""


def _interval(ranking: Ranking) -> str:
    (rival, test), metric = ranking.weakest, ranking.metric
    if test.ratio:
        ends = wording.span(text.number, test.ratio.low or 0.0, test.ratio.high or 0.0)
        return f"95% {test.method}: {rival.label} takes {ends} times as much"
    sign = 1 if metric.higher_is_better else -1
    low, high = sorted(sign * (end or 0.0) for end in (test.lead.low, test.lead.high))
    ends = f"{wording.span(metric.show, low, high)} {metric.unit}".strip()
    over = f" over {rival.label}" if len(ranking.rows) > 2 and ranking.tied != [rival] else ""
    return f"95% {test.method}: a gap of {ends}{over}"


def _is_local(test: Evidence) -> bool:
    """Whether it is about several datasets, and says nothing of others."""
    return test.datasets > 1 and test.method is not Method.SIGN


def _signs(test: Evidence) -> str:
    return f"{test.agreeing} of {test.datasets} datasets ({Method.SIGN}, {wording.p_is(test.p)})"
