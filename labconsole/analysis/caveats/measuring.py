"""Doubts about time and energy, and the warnings that the sessions stored."""

from labconsole.analysis.caveats.entry import Caveats, runs_of
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.omissions import LEFT_OUT
from labconsole.analysis.recordings import as_records
from labconsole.analysis.tables.meters import checked_meters
from labconsole.metrics import ENERGY, Fold
from labconsole.power.check.outcome import CheckVerdict
from labconsole.power.identity import kind_of, label_of, sources_in
from labconsole.results.commands import measured_rows
from labconsole.results.notices import BUSY, merge_marks, merge_warnings
from labconsole.text import duration, listed, plural


def unmeasured(comparison: Comparison) -> Caveats:
    if label := label_of(comparison.energy_sources):
        yield "unmeasured", f"Energy is {label.word}, not measured: it is {label.meaning}."
    known = (run["energy_source"] for run in comparison.commands if run["joules"] is not None)
    if (own := label_of(sources_in(known))) and own != label:
        energy = "The commands' energy" if comparison.models else "Energy"
        yield "unmeasured", f"{energy} is {own.word}, not measured: it is {own.meaning}."


def recorded(comparison: Comparison) -> Caveats:
    """One entry a kind, whether a run's mark, a gap or a stored warning tells of it."""
    runs = [run for part in comparison.parts for run in as_records(part.runs)]
    runs = [run | {"variant": run["label"]} for run in runs]
    runs += [run for row in measured_rows(comparison.commands) for run in row.labelled_runs]
    labels = {(run["session"], run["run_id"]): run["variant"] for run in runs}
    stored = [
        warning
        | {"variant": labels.get((warning["session"], warning["run_id"]), warning["variant"])}
        for warning in as_records(comparison.recordings.warnings)
    ]
    entries = {each.kind: [each.sentences] for each in merge_marks(runs)}
    for session, gaps in comparison.recordings.gaps.groupby("session"):
        lost = f"{plural(len(gaps), 'gap')}, {duration(gaps['seconds'].sum())} in all"
        entries.setdefault("gap", []).append(
            f"The samples of {session} have {lost}: {listed(gaps['reason'].unique(), 3)}."
        )
    sessions = comparison.recordings.warnings.groupby("kind")["session"].unique()
    others: dict[str, list[str]] = {}
    for each in merge_warnings(stored, runs):
        if each.kind == BUSY:
            entries["disturbed"] = [each.sentences]
        elif each.kind not in entries:
            about = each.subject or listed(sessions[each.kind])
            others.setdefault(each.kind, []).append(f"{about}: {each.message}")
        elif each.kind != "gap":
            entries[each.kind].append(each.message)
    yield from ((kind, " ".join(own)) for kind, own in entries.items())
    if others:
        kinds = listed(others)
        yield "recorded", f"The sessions stored other warnings ({kinds}), given under Warnings."
    yield from ((f"recorded: {kind}", " ".join(own)) for kind, own in others.items())


def checks(comparison: Comparison) -> Caveats:
    for meter, check in checked_meters(comparison):
        name = f"{meter['source']} on {meter['host']}"
        if check and check.verdict is not CheckVerdict.PASSED:
            yield "meter check", " ".join([f"{name}:", check.summary(), *check.problems])
        elif not check and kind_of(meter["source"]).measured:
            yield (
                "unchecked",
                f"No check of {name} is stored. Run `labconsole meter --check` first.",
            )


def unknown_energy(comparison: Comparison) -> Caveats:
    runs = comparison.runs
    unknown = runs[runs["joules"].isna()]
    no_idle = comparison.options.net and unknown["gross_joules"].notna().any()
    cause = " Net energy needs an idle baseline: record one with --idle." if no_idle else ""
    if len(unknown) == len(runs) > 0:
        yield LEFT_OUT, f"No run has known energy, so all that rests on it is left out.{cause}"
    elif len(unknown):
        datasets, models = comparison.complete(ENERGY).shape
        yield (
            "unknown energy",
            f"Energy is unknown for {runs_of(unknown)}. Means over seeds use the others, and "
            f"energy is compared for {plural(models, 'model')} on {plural(datasets, 'dataset')}."
            + cause,
        )
    measures = comparison.measures
    netscore = next(metric for metric in measures.ranked if metric.fold is Fold.NETSCORE)
    scorable = runs[["joules", measures.headline.key]].notna().all(axis=1)
    if unscored := int((scorable & (runs["kind"] == "stream") & runs[netscore.key].isna()).sum()):
        yield (
            "unknown energy",
            f"In {plural(unscored, 'run')} a segment's energy is zero or less, so NetScore-T is "
            "unknown there, as is any ratio with a total that is not positive.",
        )
