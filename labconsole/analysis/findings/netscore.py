"""What must be said beside a ranking by NetScore-T."""

from labconsole.analysis.comparison import Comparison
from labconsole.metrics import ENERGY, Fold, Metric
from labconsole.results import wording
from labconsole.results.ranking import Ranking, best_first
from labconsole.results.wording import figure

RULE = (
    "NetScore-T is the mean over segments of a segment's score divided by log10(that segment's "
    "joules + 1), so the final score and the total energy do not give it, nor always its order. "
    "It depends on the meter, and rewards a model that costs almost nothing, whatever it learns."
)
_OF_A_LOSS = (
    "For log loss the score is 1 / loss, which has no bound as the loss nears 0, so one dataset "
    "can decide it."
)
# A leader with this many times the score of the most accurate model owes it to its cost.
_FAR_AHEAD = 1.5


def remark(comparison: Comparison, metric: Metric) -> str:
    """The rule, and how it shows in this ranking. Empty for any other metric."""
    if metric.fold is not Fold.NETSCORE:
        return ""
    assert metric.source
    bound = "" if metric.source.higher_is_better else _OF_A_LOSS
    return " ".join(filter(None, [RULE, bound, distortion(comparison, metric)]))


def remarks(comparison: Comparison) -> str:
    """For a table that holds every NetScore-T of the task."""
    shown = [m for m in netscores(comparison) if not comparison.complete(m).empty]
    return f"{RULE} {_OF_A_LOSS}" if shown and comparison.is_study else ""


def netscores(comparison: Comparison) -> list[Metric]:
    return [metric for metric in comparison.measures.ranked if metric.fold is Fold.NETSCORE]


def distortion(comparison: Comparison, metric: Metric) -> str:
    """A sentence if the leader is far ahead of the most accurate model."""
    headline = comparison.measures.headline
    rows = comparison.group(metric).rows
    rows = [row for row in rows if None not in (row.mean(headline), row.mean(ENERGY))]
    if len(rows) < 2 or not comparison.shows(metric):
        return ""
    leader = Ranking.of(rows, metric).leader
    accurate = best_first(rows, headline)[0]
    ours, theirs = leader.mean(metric) or 0.0, accurate.mean(metric) or 0.0
    spent, its_cost = leader.mean(ENERGY) or 0.0, accurate.mean(ENERGY) or 0.0
    if not ours >= _FAR_AHEAD * theirs > 0 or leader.meter != accurate.meter:
        return ""
    # It is a mean over segments, so a few cheap ones gain even at a higher total.
    how = "by costing less" if spent < its_cost else "by a few cheap segments, though it costs more"
    return (
        f"In NetScore-T, {leader.label} scores {wording.times_as_much(ours / theirs)} as "
        f"{accurate.label}, the most accurate model, {how} ({figure(ENERGY, spent)} "
        f"against {figure(ENERGY, its_cost)} of {comparison.energy_name}): its {headline.name} is "
        f"{figure(headline, leader.mean(headline))} against "
        f"{figure(headline, accurate.mean(headline))}."
    )
