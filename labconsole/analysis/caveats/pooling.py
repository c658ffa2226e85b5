"""Doubts about which runs and datasets a mean takes together, and which it lacks."""

from itertools import combinations

from labconsole import conditions
from labconsole.analysis.caveats.entry import Caveats
from labconsole.analysis.comparison import Comparison
from labconsole.data.sources.catalogue import same_data
from labconsole.results.commands import LAST_FAILED, measured_rows, why_unranked
from labconsole.results.wording import UNLIKE_METERS
from labconsole.text import listed, plural

_PLURALS = {
    "row_order": "row orders",
    "preprocess": "kinds of preprocessing",
    "decision": "decision rules",
    "host": "machines",
    "meter_settings": "meter settings",
    "threads": "thread counts",
}


def protocols(comparison: Comparison) -> Caveats:
    if len(comparison.parts) > 1:
        headings = "; ".join(part.heading for part in comparison.parts)
        yield (
            "mixed",
            f"These are never pooled, and each has its own tables and figures: {headings}.",
        )


def mixed(comparison: Comparison) -> Caveats:
    runs = comparison.runs
    if len(comparison.energy_sources) > 1:
        yield (
            "mixed",
            f"Energy comes from different meters ({listed(comparison.energy_sources)}), which do "
            "not measure the same thing. Energy and NetScore-T are not comparable across them.",
        )
    for column, names in _PLURALS.items():
        if column == "threads" and runs["label"].str.contains(r"threads[ =]\d").any():
            continue  # asked for, and told apart by name
        values = sorted({part for value in runs[column].dropna() for part in str(value).split(",")})
        if len(values) < 2:
            continue
        if column == "meter_settings":
            effect = UNLIKE_METERS
        elif conditions.BY_NAME[column].effect is not conditions.Effect.RULES:
            effect = "Time and energy are ranked together all the same, and depend on that."
        elif runs.groupby("dataset")[column].nunique().max() > 1:
            effect = "They are kept apart, with the difference in brackets after each model's name."
        else:
            effect = (
                "On each dataset every model had the same one, but means over datasets mix them."
            )
        yield "mixed", f"The runs have different {names} ({listed(values)}). {effect}"
    moved = runs.groupby("label")["device"].nunique()
    if (moved > 1).any():
        models = listed(moved.index[moved > 1])
        yield "mixed", f"Time and energy of {models} pool runs on different devices."
    changed = runs.groupby(["label", "dataset"])["settings"].nunique()
    if models := listed(changed[changed > 1].index.unique("label")):
        yield (
            "mixed",
            f"Runs of {models} on one dataset are averaged although their settings differ.",
        )


def unfinished(comparison: Comparison) -> Caveats:
    runs = comparison.recordings.runs
    runs = runs[(runs["kind"] != "tune") & ~runs["holds_runs"].astype(bool)]
    lost, done = runs[runs["status"] != "done"], runs[runs["status"] == "done"]
    if len(lost):
        counts = listed(
            f"{count} {status}" for status, count in lost["status"].value_counts().items()
        )
        absent = listed(sorted(set(lost["variant"]) - set(done["variant"])))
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


def own_code(comparison: Comparison) -> Caveats:
    """Nothing but its name and tags tells one version of a user's code from another."""
    runs = comparison.own_runs
    for row in measured_rows(runs):
        if (reason := why_unranked(row, runs)) == LAST_FAILED:
            yield "unfinished", f"{row.label} is not ranked, since {reason}."
        sessions = dict.fromkeys(run["session"] for run in row.runs)
        if len(sessions) > 1 and not reason:
            changed = len({run["commit"] for run in row.runs}) > 1
            yield (
                "mixed" if changed else "repeats",
                f"The runs of {row.label} in {listed(sessions)} are averaged"
                f"{', although their commits differ' * changed}. To keep two versions of the code "
                "apart, give each its own name.",
            )
    rivals = (row for row in comparison.results.commands if not why_unranked(row, runs))
    commands = [run for row in rivals for run in row.runs]
    if len({conditions.meter_key(run) for run in commands}) > 1:
        yield (
            "mixed",
            "The commands were measured with different meters or meter settings, whose joules do "
            "not compare. Only commands that share a meter are ranked by energy.",
        )
    if len(hosts := sorted({run["host"] for run in commands})) > 1:
        yield (
            "mixed",
            f"The commands ran on different machines ({listed(hosts)}), so a gap may show the "
            "machine and not the command.",
        )


def unshared(comparison: Comparison) -> Caveats:
    shared, datasets = len(comparison.shared_datasets), len(comparison.datasets)
    if shared < datasets:
        finished = comparison.runs.groupby("label")["dataset"].nunique().sort_values(kind="stable")
        short = listed(
            f"{model} on {count}" for model, count in finished.items() if count < datasets
        )
        yield (
            "unfinished",
            f"Some models did not finish every dataset ({short}). Means, ranks and curves use "
            f"the {shared} of {datasets} with the most models; choose fewer models with --models "
            "to use more.",
        )


def duplicates(comparison: Comparison) -> Caveats:
    streams = comparison.runs.drop_duplicates("dataset").fillna({"task_id": 0})
    loaded = comparison.recordings.datasets
    origins = {
        name: set(zip(own["source"], own["rows"], strict=True))
        for name, own in loaded.groupby("dataset")
    }
    for one, other in combinations(streams.itertuples(), 2):
        both = listed(comparison.named([str(each.dataset)]) for each in (one, other))
        same_task = one.task_id and one.task_id == other.task_id
        if (
            one.fingerprint == other.fingerprint
            or same_task
            or same_data(one.task_id, other.task_id)
        ):
            yield (
                "same data",
                f"{both} hold the same data, so it counts twice and the "
                "tests overstate their evidence. Leave one out with --datasets.",
            )
        elif origins[one.dataset] & origins[other.dataset]:
            yield (
                "same data",
                f"{both} took as many rows from one source, as after "
                "--drop or another --target. If they are the same rows, the tests overstate their "
                "evidence: leave one out with --datasets.",
            )
    for dataset, names in comparison.runs.groupby("dataset")["name"].unique().items():
        if len(names) > 1:
            yield "repeats", f"{listed(names)} hold the same data, and count once, as {dataset}."


def generated(comparison: Comparison) -> Caveats:
    if names := listed(sorted(comparison.generated), 12):
        yield "generated", f"The rows of {names} are generated, not real data."


def repeats(comparison: Comparison) -> Caveats:
    runs = comparison.runs
    if again := int(runs.duplicated(["dataset", "label", "seed", "split", "repeat"]).sum()):
        yield (
            "repeats",
            f"The same model, dataset and seed ran again in {plural(again, 'run')}. They count as "
            "repeats of that seed.",
        )
    for sample in ("seed", "split"):
        sets = runs.groupby(["dataset", "label"])[sample].agg(lambda own: frozenset(own.dropna()))
        counts = sets.groupby("dataset").nunique()
        if uneven := listed(comparison.named([name]) for name in counts.index[counts > 1]):
            rows = " Their mean scores are over different test rows." * (sample == "split")
            yield (
                f"{sample}s",
                f"The models did not all finish the same {sample}s on {uneven}.{rows}",
            )
