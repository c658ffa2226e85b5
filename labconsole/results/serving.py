"""What a prediction costs each variant at each batch size, over the runs that measured it."""

from dataclasses import dataclass
from statistics import fmean, median

from labconsole.notices.flags import energy_note, flags_of
from labconsole.results.run import grouped
from labconsole.results.variant import VariantResult
from labconsole.results.wording import interval_keys
from labconsole.statistics.intervals import Interval, Sample, cost_interval

_JOULES = "joules_per_prediction"


@dataclass(frozen=True)
class ServingCost:
    joules: Interval  # for one row, idle power included
    cpu_seconds: float
    latency_median: float  # seconds for one call: the median over the runs
    latency_p99: float
    energy_flags: list[str]

    @property
    def energy_note(self) -> str:
        return energy_note(self.energy_flags) or ""


def serving_costs(row: VariantResult) -> dict[int, ServingCost]:
    """Gives the row's cost at each batch size that was measured."""
    measured = ({**run, **served} for run in row.runs for served in run.get("serving") or ())
    by_batch = grouped(measured, lambda served: served["batch"])
    return {batch: _cost(by_batch[batch]) for batch in sorted(by_batch)}


def _cost(runs: list[dict]) -> ServingCost:
    known = [run for run in runs if run[_JOULES] is not None]
    if len(known) == 1:  # one run has an interval of its own, from its windows
        mean, low, high = (known[0][key] for key in interval_keys(_JOULES))
        joules = Interval(mean, low, high, 1)
    else:
        joules = cost_interval(Sample(run[_JOULES], run["seed"], run["split"]) for run in known)
    return ServingCost(
        joules,
        fmean(run["cpu_seconds_per_prediction"] or 0.0 for run in runs),
        median(run["latency_median"] for run in runs),
        median(run["latency_p99"] for run in runs),
        flags_of(runs),
    )
