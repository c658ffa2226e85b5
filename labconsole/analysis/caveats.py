"""What makes a report's figures doubtful."""

from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from labconsole import conditions
from labconsole.analysis import verdicts
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.measures import FAR_BELOW
from labconsole.analysis.notices import marks_in, meaning_of, merge_warnings
from labconsole.analysis.omissions import LEFT_OUT, omissions
from labconsole.analysis.recordings import as_records
from labconsole.analysis.tables.meters import checked_meters
from labconsole.analysis.tables.table import Column, ReportTable, lay_out, typeset
from labconsole.analysis.wording import capitalised, listed
from labconsole.data.catalogue import same_data
from labconsole.metrics import ENERGY, Fold
from labconsole.power.check.outcome import CheckVerdict
from labconsole.power.identity import kind_of, label_of
from labconsole.text import duration, plural

# Warnings of these kinds change how the findings must be read, so the page puts them beside those.
PRESSING = (
    *("unmeasured", "meter check", "time order", "mixed", "unfinished", "disturbed"),
    *("same data", "unknown energy", "unknown score", "outlier", "recorded"),
)

_PLURALS = {
    "row_order": "row orders",
    "preprocess": "kinds of preprocessing",
    "decision": "decision rules",
    "host": "machines",
    "meter_settings": "meter settings",
    "threads": "thread counts",
}

Caveats = Iterator[tuple[str, str]]


def warnings_table(comparison: Comparison) -> ReportTable:
    checks = (_energy, _checks, _protocols, _unfinished, _notes, _stored)
    rows = [caveat for check in checks for caveat in check(comparison)]
    rows += [
        (kind, f"{capitalised(part.heading)}: {message}" if part.heading else message)
        for part in comparison.parts
        for check in (
            _unknown_energy,
            _unknown_scores,
            _outliers,
            _rankings,
            _mixed,
            _unshared,
            _same_data,
            _repeats,
            omissions,
        )
        for kind, message in check(part)
    ]
    frame = pd.DataFrame(rows, columns=["kind", "message"]).drop_duplicates(ignore_index=True)
    columns = [Column("Kind", "kind"), Column("Warning", "message")]
    note = "What makes a figure doubtful, and what the data was too thin to give."
    return ReportTable("warnings", "warnings", "Warnings", note, frame, [lay_out(frame, columns)])


def _runs_of(runs: pd.DataFrame) -> str:
    return f"{plural(len(runs), 'run')} of {listed(runs['model'].unique())}"


def _energy(comparison: Comparison) -> Caveats:
    runs, sources = comparison.runs, comparison.energy_sources
    if label := label_of(sources):
        yield "unmeasured", f"Energy is {label.word}, not measured: it is {label.meaning}."
    known = runs[runs["joules"].notna()]
    for mark in marks_in(known["energy_note"]):
        marked = known[[mark in marks_in([note]) for note in known["energy_note"]]]
        yield mark, f"The energy of {_runs_of(marked)} includes {meaning_of(mark)}."
    for session, gaps in comparison.recordings.gaps.groupby("session"):
        lost = f"{plural(len(gaps), 'gap')}, {duration(gaps['seconds'].sum())} in all"
        yield "gap", f"The samples of {session} have {lost}: {listed(gaps['reason'].unique(), 3)}."


def _checks(comparison: Comparison) -> Caveats:
    for meter, check in checked_meters(comparison):
        name = f"{meter['source']} on {meter['host']}"
        if check and check.verdict is not CheckVerdict.PASSED:
            yield "meter check", " ".join([f"{name}:", check.summary(), *check.problems])
        elif not check and kind_of(meter["source"]).measured:
            yield (
                "unchecked",
                f"No check of {name} is stored. Run `labconsole meter --check` first.",
            )


def _protocols(comparison: Comparison) -> Caveats:
    if len(comparison.parts) > 1:
        headings = "; ".join(part.heading for part in comparison.parts)
        yield (
            "mixed",
            f"These are never pooled, and each has its own tables and figures: {headings}.",
        )


def _rankings(comparison: Comparison) -> Caveats:
    standings = comparison.standings
    for kind, sentences in (
        ("time order", verdicts.contradictions(standings)),
        ("baseline", verdicts.unbeaten_baselines(standings)),
        ("mixed", verdicts.mixed_implementations(standings)),
        ("disturbed", verdicts.disturbance(standings.rows)),
    ):
        yield from ((kind, sentence) for sentence in sentences)


def _unknown_scores(comparison: Comparison) -> Caveats:
    runs, headline = comparison.runs, comparison.measures.headline
    unknown = runs[runs[headline.key].isna() & (runs["kind"] == "stream")]
    if headline.may_be_undefined and len(unknown):
        yield (
            "unknown score",
            f"{headline.title} is unknown for {_runs_of(unknown)} on "
            f"{listed(unknown['dataset'].unique())}, where the scored rows all have the same "
            f"target. Its means and ranks leave those out.",
        )


def _outliers(comparison: Comparison) -> Caveats:
    """A score with no lower bound lets one dataset decide a mean."""
    headline = comparison.measures.headline
    values = comparison.complete(headline)
    worst = values.min()[values.min() < FAR_BELOW].sort_values()
    if len(values) > 1 and len(worst):
        cases = listed(
            f"{model} on {values[model].idxmin()} ({typeset(headline.show(value))})"
            for model, value in worst.items()
        )
        yield (
            "outlier",
            f"{headline.title} is far below 0 for {cases}. One such dataset can decide a model's "
            "mean, so read the medians and average ranks too.",
        )


def _notes(comparison: Comparison) -> Caveats:
    if (notes := comparison.recordings.segment_notes).empty:
        return
    noted = notes.merge(comparison.runs[["uid", "dataset", "model"]], on="uid")
    for (note, dataset), own in noted.groupby(["note", "dataset"], sort=False):
        segments = sorted({int(segment) for found in own["segments"] for segment in found})
        where = f"segment{'s' * (len(segments) > 1)} {listed(segments)} of {dataset}"
        yield "segment", f"In {_runs_of(own)}, {where}: {note}."


def _unknown_energy(comparison: Comparison) -> Caveats:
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
            f"Energy is unknown for {_runs_of(unknown)}. Means over seeds use the others, and "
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


def _mixed(comparison: Comparison) -> Caveats:
    runs = comparison.runs
    if len(comparison.energy_sources) > 1:
        yield (
            "mixed",
            f"Energy comes from different meters ({listed(comparison.energy_sources)}), which do "
            "not measure the same thing. Energy and NetScore-T are not comparable across them.",
        )
    for column, names in _PLURALS.items():
        if column == "threads" and comparison.runs["suffix"].str.contains("threads").any():
            continue  # asked for, and told apart by name
        values = sorted({part for value in runs[column].dropna() for part in str(value).split(",")})
        if len(values) < 2:
            continue
        if conditions.BY_NAME[column].effect is not conditions.Effect.RULES:
            effect = "Time and energy are ranked together all the same, and depend on that."
        elif runs.groupby("dataset")[column].nunique().max() > 1:
            effect = "They are kept apart, with the difference in brackets after each model's name."
        else:
            effect = (
                "On each dataset every model had the same one, but means over datasets mix them."
            )
        yield "mixed", f"The runs have different {names} ({listed(values)}). {effect}"
    moved = runs.groupby("model")["device"].nunique()
    if (moved > 1).any():
        models = listed(moved.index[moved > 1])
        yield "mixed", f"Time and energy of {models} pool runs on different devices."
    changed = runs.groupby(["model", "dataset"])["settings"].nunique()
    if models := listed(changed[changed > 1].index.unique("model")):
        yield (
            "mixed",
            f"Runs of {models} on one dataset are averaged although their settings differ.",
        )


def _unfinished(comparison: Comparison) -> Caveats:
    runs = comparison.recordings.runs
    lost = runs[(runs["kind"] == "stream") & (runs["status"] != "done")]
    if len(lost):
        counts = listed(
            f"{count} {status}" for status, count in lost["status"].value_counts().items()
        )
        absent = listed(sorted(set(lost["variant"]) - set(comparison.runs["variant"])))
        yield (
            "unfinished",
            f"Means, ranks and curves leave out {plural(len(lost), 'unfinished run')} ({counts})."
            + (f" No run of {absent} finished." if absent else ""),
        )
    for name in comparison.recordings.live:
        yield "unfinished", f"{name} is still being recorded; this is the data so far."
    if copies := comparison.recordings.copies:
        yield (
            "repeats",
            f"{plural(copies, 'copy', 'copies')} of a run in another file: each run counts once.",
        )


def _unshared(comparison: Comparison) -> Caveats:
    shared, datasets = len(comparison.shared_datasets), len(comparison.datasets)
    if shared < datasets:
        finished = comparison.runs.groupby("model")["dataset"].nunique().sort_values(kind="stable")
        short = listed(
            f"{model} on {count}" for model, count in finished.items() if count < datasets
        )
        yield (
            "unfinished",
            f"Every model finished on {shared} of the {datasets} datasets ({short}). Means, ranks "
            "and curves use only those; choose fewer models with --models to use more.",
        )


def _same_data(comparison: Comparison) -> Caveats:
    streams = comparison.runs.drop_duplicates("dataset").fillna({"task_id": 0})
    loaded = comparison.recordings.datasets
    origins = {
        name: set(zip(own["source"], own["rows"], strict=True))
        for name, own in loaded.groupby("dataset")
    }
    for one, other in combinations(streams.itertuples(), 2):
        same_task = one.task_id and one.task_id == other.task_id
        if (
            one.fingerprint == other.fingerprint
            or same_task
            or same_data(one.task_id, other.task_id)
        ):
            yield (
                "same data",
                f"{one.dataset} and {other.dataset} hold the same data, so it counts twice and the "
                "tests overstate their evidence. Leave one out with --datasets.",
            )
        elif origins[one.dataset] & origins[other.dataset]:
            yield (
                "same data",
                f"{one.dataset} and {other.dataset} took as many rows from one source, as after "
                "--drop or another --target. If they are the same rows, the tests overstate their "
                "evidence: leave one out with --datasets.",
            )
    for dataset, names in comparison.runs.groupby("dataset")["name"].unique().items():
        if len(names) > 1:
            yield "repeats", f"{listed(names)} hold the same data, and count once, as {dataset}."
    if generated := listed(streams["dataset"][streams["generated"].fillna(False).astype(bool)]):
        yield "generated", f"The rows of {generated} are generated, not real data."


def _repeats(comparison: Comparison) -> Caveats:
    runs = comparison.runs
    if again := int(runs.duplicated(["dataset", "model", "seed", "split", "repeat"]).sum()):
        yield (
            "repeats",
            f"The same model, dataset and seed ran again in {plural(again, 'run')}. They count as "
            "repeats of that seed.",
        )
    seeds = runs.groupby(["dataset", "model"])["seed"].agg(frozenset).groupby("dataset").nunique()
    if uneven := listed(seeds.index[seeds > 1]):
        yield "seeds", f"The models did not all finish the same seeds on {uneven}."


def _stored(comparison: Comparison) -> Caveats:
    """The sessions' own warnings, each once, with what it was about."""
    kinds = comparison.recordings.warnings["kind"]
    if len(kinds):
        recorded = f"{plural(len(kinds), 'warning')} ({listed(kinds.unique())})"
        yield "recorded", f"The sessions hold {recorded}, given in full under Warnings."
    sessions = comparison.recordings.warnings.groupby("message")["session"].unique()
    for kind, subject, message in merge_warnings(as_records(comparison.recordings.warnings)):
        about = subject or listed(sessions.get(message, ()))
        yield f"recorded: {kind}", f"{about}: {message}"
