"""These checks warn of energy that is unmeasured, unchecked or unknown."""

from collections.abc import Iterator

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.meters import checked_meters
from labconsole.metrics import ENERGY, Fold
from labconsole.notices.base import Notice
from labconsole.notices.pooling import Omitted
from labconsole.notices.results import (
    CheckNotPassed,
    Unchecked,
    UnknownEnergy,
    UnknownNetScore,
    Unmeasured,
)
from labconsole.power.check.outcome import CheckVerdict
from labconsole.power.identity import kind_of, label_of, sources_in


def unmeasured(comparison: Comparison) -> Iterator[Notice]:
    if label := label_of(comparison.energy_sources):
        yield Unmeasured("Energy", label.word, label.meaning)
    known = (run["energy_source"] for run in comparison.commands if run["joules"] is not None)
    if (other := label_of(sources_in(known))) and other != label:
        energy = "The commands' energy" if comparison.models else "Energy"
        yield Unmeasured(energy, other.word, other.meaning)


def checks(comparison: Comparison) -> Iterator[Notice]:
    for meter, check in checked_meters(comparison):
        if check and check.verdict is not CheckVerdict.PASSED:
            yield CheckNotPassed(
                meter["source"], meter["host"], " ".join([check.summary(), *check.problems])
            )
        elif not check and kind_of(meter["source"]).measured:
            yield Unchecked(meter["source"], meter["host"])


def unknown_energy(comparison: Comparison) -> Iterator[Notice]:
    runs = comparison.runs
    unknown = runs[runs["joules"].isna()]
    no_idle = bool(comparison.options.net and unknown["gross_joules"].notna().any())
    if len(unknown) == len(runs) > 0:
        yield Omitted("no idle" if no_idle else "no energy")
    elif len(unknown):
        datasets, models = comparison.complete(ENERGY).shape
        yield UnknownEnergy(
            len(unknown), tuple(unknown["label"].unique()), models, datasets, no_idle
        )
    measures = comparison.measures
    netscore = next(metric for metric in measures.ranked if metric.fold is Fold.NETSCORE)
    scorable = runs[["joules", measures.headline.key]].notna().all(axis=1)
    unscored = int((scorable & (runs["kind"] == "stream") & runs[netscore.key].isna()).sum())
    if unscored and comparison.shows(netscore):
        yield UnknownNetScore(unscored)
