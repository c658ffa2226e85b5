"""Words how cumulative energy grows, from recorded values alone."""

from collections.abc import Iterator

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.growth.curves import mean_growth
from labconsole.analysis.growth.trends import FASTER, LINEAR
from labconsole.metrics import ENERGY
from labconsole.results.wording import figure
from labconsole.text import listed


def growth_finding(comparison: Comparison) -> Iterator[str]:
    """Gives a finding for each clear verdict, with the figures of its costliest model."""
    growths = mean_growth(comparison)
    trivial = {row.label for row in comparison.rows.values() if row.trivial}
    for verdict, how in ((LINEAR, "at most linearly"), (FASTER, "faster than linearly")):
        models = [m for m, growth in growths.items() if growth.trend.verdict == verdict]
        if models := [model for model in models if model not in trivial]:
            example = max(models, key=lambda model: growths[model].joules[-1])
            early, late = (figure(ENERGY, joules) for joules in growths[example].halves)
            yield (
                f"The cumulative {comparison.energy_name} of {listed(models, 8)} grows {how}. "
                f"A segment cost {example} {early} in the first half of the stream, and {late} "
                "in the second."
            )
