"""These checks warn of which runs and datasets a mean takes together, and which it lacks."""

from collections.abc import Iterator
from itertools import combinations

from labconsole import conditions
from labconsole.analysis.comparison import Comparison
from labconsole.data.sources.catalogue import same_data
from labconsole.notices import pooling
from labconsole.notices.base import Notice
from labconsole.notices.results import Generated
from labconsole.power.identity import sources_in
from labconsole.results.commands import LAST_FAILED, measured_rows, why_unranked

_PLURALS = {
    "row_order": "row orders",
    "preprocess": "kinds of preprocessing",
    "decision": "decision rules",
    "host": "machines",
    "meter_settings": "meter settings",
    "threads": "thread counts",
}


def protocols(comparison: Comparison) -> Iterator[Notice]:
    if len(comparison.parts) > 1:
        yield pooling.SeparateParts(tuple(part.heading for part in comparison.parts))


def mixed(comparison: Comparison) -> Iterator[Notice]:
    runs = comparison.runs
    if len(comparison.energy_sources) > 1:
        yield pooling.MixedMeters(tuple(comparison.energy_sources))
    for column, names in _PLURALS.items():
        if column == "threads" and runs["label"].str.contains(r"threads[ =]\d").any():
            continue  # asked for, and told apart by name
        values = sorted({part for value in runs[column].dropna() for part in str(value).split(",")})
        if len(values) < 2:
            continue
        if column == "meter_settings":
            effect = "meters"
        elif conditions.BY_NAME[column].effect is not conditions.Effect.RULES:
            effect = "ranked together"
        elif runs.groupby("dataset")[column].nunique().max() > 1:
            effect = "kept apart"
        else:
            effect = "mixed in means"
        yield pooling.MixedCondition(tuple(values), names, effect)
    moved = runs.groupby("label")["device"].nunique()
    if (moved > 1).any():
        yield pooling.MixedDevices(tuple(moved.index[moved > 1]))
    changed = runs.groupby(["label", "dataset"])["settings"].nunique()
    if models := tuple(changed[changed > 1].index.unique("label")):
        yield pooling.MixedSettings(models)


def unfinished(comparison: Comparison) -> Iterator[Notice]:
    runs = comparison.recordings.runs
    runs = runs[(runs["kind"] != "tune") & ~runs["holds_runs"].astype(bool)]
    lost, done = runs[runs["status"] != "done"], runs[runs["status"] == "done"]
    if len(lost):
        counts = tuple((str(status), int(n)) for status, n in lost["status"].value_counts().items())
        absent = tuple(sorted(set(lost["variant"]) - set(done["variant"])))
        yield pooling.RunsUnfinished(counts, absent)
    for name in comparison.recordings.live:
        yield pooling.StillRecording(name)
    if copies := comparison.recordings.copies:
        yield pooling.Copies(copies)


def own_code(comparison: Comparison) -> Iterator[Notice]:
    """Nothing but its name and tags tells one version of a user's code from another."""
    runs = comparison.own_runs
    for row in measured_rows(runs):
        if (reason := why_unranked(row, runs)) == LAST_FAILED:
            yield pooling.NotRanked(row.label, reason)
        sessions = tuple(dict.fromkeys(run["session"] for run in row.runs))
        if len(sessions) > 1 and not reason:
            changed = len({run["commit"] for run in row.runs}) > 1
            yield (pooling.MixedCommits if changed else pooling.SessionsAveraged)(
                sessions, row.label
            )
    rivals = (row for row in comparison.results.commands if not why_unranked(row, runs))
    commands = [run for row in rivals for run in row.runs]
    if len({conditions.meter_key(run) for run in commands}) > 1:
        yield pooling.CommandsOnMixedMeters(
            tuple(sources_in(run["energy_source"] for run in commands))
        )
    if len(hosts := sorted({run["host"] for run in commands})) > 1:
        yield pooling.CommandsOnMixedHosts(tuple(hosts))


def unshared(comparison: Comparison) -> Iterator[Notice]:
    shared, datasets = len(comparison.shared_datasets), len(comparison.datasets)
    if shared < datasets:
        finished = comparison.runs.groupby("label")["dataset"].nunique().sort_values(kind="stable")
        short = tuple((str(label), int(n)) for label, n in finished.items() if n < datasets)
        yield pooling.DatasetsUnshared(short, shared, datasets)


def duplicates(comparison: Comparison) -> Iterator[Notice]:
    streams = comparison.runs.drop_duplicates("dataset").fillna({"task_id": 0})
    loaded = comparison.recordings.datasets
    origins = {
        name: set(zip(loads["source"], loads["rows"], strict=True))
        for name, loads in loaded.groupby("dataset")
    }
    for one, other in combinations(streams.itertuples(), 2):
        both = tuple(comparison.named([str(stream.dataset)]) for stream in (one, other))
        same_task = one.task_id and one.task_id == other.task_id
        if (
            one.fingerprint == other.fingerprint
            or same_task
            or same_data(one.task_id, other.task_id)
        ):
            yield pooling.SameData(both)
        elif origins[one.dataset] & origins[other.dataset]:
            yield pooling.SameSource(both)
    for dataset, names in comparison.runs.groupby("dataset")["name"].unique().items():
        if len(names) > 1:
            yield pooling.CountedOnce(tuple(names), str(dataset))


def generated(comparison: Comparison) -> Iterator[Notice]:
    if comparison.generated:
        yield Generated(tuple(sorted(comparison.generated)))


def repeats(comparison: Comparison) -> Iterator[Notice]:
    runs = comparison.runs
    if again := int(runs.duplicated(["dataset", "label", "seed", "split", "repeat"]).sum()):
        yield pooling.RanAgain(again)
    for sample, notice in (("seed", pooling.UnevenSeeds), ("split", pooling.UnevenSplits)):
        sets = runs.groupby(["dataset", "label"])[sample].agg(
            lambda values: frozenset(values.dropna())
        )
        counts = sets.groupby("dataset").nunique()
        if uneven := tuple(comparison.named([name]) for name in counts.index[counts > 1]):
            yield notice(uneven)
