"""Our figures beside those that the study published for the same tasks."""

from collections.abc import Callable, Iterable, Iterator
from importlib.resources import files

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.tables.table import (
    DATASET,
    MODEL,
    REMARK,
    ReportTable,
    lay_out,
    mean_column,
    sentences,
)
from labconsole.data.sources.catalogue import entries
from labconsole.metrics import ENERGY, LOG_LOSS, Metric
from labconsole.results import wording
from labconsole.results.table import Column
from labconsole.statistics import rank_tests
from labconsole.text import listed

# The study's figures were made under these conditions.
_PROTOCOL = {
    "row_order": "shuffled",
    "preprocess": "stream",
    "decision": "argmax",
    "test_size": 0.15,
}
_ORIGIN = f"Published figures are from the 17-model appendix of {wording.STUDY}."
# Their published log loss is that of a guess, or close to it, on every task.
_DID_NOT_LEARN = {"xgboost": "XGBoost", "stg": "STG"}
_HARDWARE = "Its joules came from other hardware, so only ranks and ratios are compared."


def published(metric: Metric) -> pd.DataFrame:
    """Returns the study's figures, with a row for each task and a column for each model."""
    with (files("labconsole.analysis") / "published" / f"{metric.key}.csv").open() as lines:
        return pd.read_csv(lines, index_col="task_id")


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    if comparison.temporal or comparison.scenario:
        return
    losses, joules = published(LOG_LOSS), published(ENERGY)
    models = _studied_models(comparison, losses.columns)
    runs = comparison.runs[comparison.runs["task_id"].isin(losses.index)]
    tasks = runs.groupby("dataset")["task_id"].first()
    our_losses = comparison.grid(LOG_LOSS).loc[tasks.index, list(models)].dropna(axis=1, how="all")
    our_losses = our_losses.dropna()
    # A task that was streamed in two ways must not count twice.
    our_losses = our_losses[~tasks[our_losses.index].duplicated()]
    if our_losses.empty:
        return

    def theirs(figures: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
        chosen = figures.loc[tasks[ours.index].tolist(), [models[model] for model in ours]]
        return chosen.set_axis(ours.index).set_axis(ours.columns, axis=1)

    our_joules = comparison.grid(ENERGY).loc[our_losses.index, our_losses.columns]
    our_joules = our_joules.dropna(axis=1, how="all").dropna()
    sides = {
        "": (our_losses, our_joules),
        "published_": (theirs(losses, our_losses), theirs(joules, our_joules)),
    }
    base = (
        comparison.reference if comparison.reference in our_joules else next(iter(our_joules), "")
    )
    used = runs[runs["dataset"].isin(our_losses.index) & runs["label"].isin(our_losses.columns)]
    unlearned = did_not_learn(comparison, our_losses.columns)
    note = sentences(_ORIGIN, unlearned, _HARDWARE, _departures(comparison, used))
    yield _means(comparison, sides, base, note)
    yield _by_task(comparison, sides, base, note, tasks)


def learned_in_study(comparison: Comparison, model: str) -> bool:
    return comparison.kinds["variant"][model] not in _DID_NOT_LEARN


def did_not_learn(comparison: Comparison, models: Iterable[str]) -> str:
    """Returns a sentence if one of these models did not learn in the study, or else nothing."""
    ours = [model for model in models if not learned_in_study(comparison, model)]
    if not ours:
        return ""
    return (
        f"The study's {listed(_DID_NOT_LEARN.values())} did not learn: their published log "
        f"loss is about that of a guess, so a lower one here for {listed(ours)} is no gain "
        "over a working model, and their energy is not that of one."
    )


def _with_remarks(comparison: Comparison, frame: pd.DataFrame) -> pd.DataFrame:
    learned = [learned_in_study(comparison, model) for model in frame["model"]]
    return frame.assign(remark=["" if did else "did not learn in the study" for did in learned])


Sides = dict[str, tuple[pd.DataFrame, pd.DataFrame]]  # log losses and joules, by column prefix


def _means(comparison: Comparison, sides: Sides, base: str, note: str) -> ReportTable:
    our_losses, our_joules = sides[""]
    frame = pd.DataFrame({"tasks": len(our_losses)}, index=our_losses.columns)
    frame = frame.join(comparison.means(LOG_LOSS, our_losses))
    shown: list[tuple[str, str, Callable[[float], str]]] = []
    ranked, metered = our_losses.shape[1] > 1, our_joules.shape[1] > 1 and len(our_joules) > 0
    for prefix, (losses, joules) in sides.items():
        frame[f"{prefix}log_loss"] = losses.mean()
        if ranked:
            frame[f"{prefix}log_loss_rank"] = rank_tests.average_ranks(
                losses, higher_is_better=False
            )
        if metered:
            frame[f"{prefix}energy_rank"] = rank_tests.average_ranks(joules, higher_is_better=False)
            ratios = {
                model: rank_tests.mean_ratio(joules[model], joules[base])[0] for model in joules
            }
            frame[f"{prefix}energy_ratio"] = pd.Series(ratios)
    scope = f"Means over the same {text.plural(len(our_losses), 'task')}"
    if ranked:
        shown.append(("log_loss_rank", "Log loss rank", wording.two_places))
        scope += ", ranked among these models only"
    if metered:
        frame["energy_tasks"], frame["energy_ratio_to"] = len(our_joules), base
        shown.append(("energy_rank", "Energy rank", wording.two_places))
        shown.append(("energy_ratio", "Energy ratio", wording.times))
        scope += f". Energy ratios are to {base}, on {text.plural(len(our_joules), 'task')}"
    frame = frame.rename_axis("model").reset_index()
    columns = [
        MODEL,
        mean_column(LOG_LOSS),
        Column("Published", "published_log_loss", text.score),
    ]
    for key, header, show in shown:
        columns += [Column(header, key, show), Column("Published", f"published_{key}", show)]
    return ReportTable(
        "study",
        "study",
        "Against the study",
        f"{scope}. {note}",
        frame,
        [lay_out(_with_remarks(comparison, frame), [*columns, REMARK])],
    ).with_energy(comparison, metered)


def _by_task(
    comparison: Comparison, sides: Sides, base: str, note: str, tasks: pd.Series
) -> ReportTable:
    parts = {}
    for prefix, (losses, joules) in sides.items():
        parts[f"{prefix}log_loss"] = losses.unstack()
        if base and not joules.empty:
            parts[f"{prefix}energy_rank"] = joules.rank(axis=1).unstack()
    frame = pd.DataFrame(parts).rename_axis(["model", "dataset"]).swaplevel().reset_index()
    frame = frame.sort_values("dataset", kind="stable", ignore_index=True)
    frame.insert(1, "task_id", frame["dataset"].map(tasks))
    columns = [
        DATASET,
        MODEL,
        Column("Log loss", "log_loss", text.score),
        Column("Published", "published_log_loss", wording.two_places),
    ]
    if metered := "energy_rank" in frame:
        columns += [
            Column("Energy rank", "energy_rank", text.number),
            Column("Published", "published_energy_rank", text.number),
        ]
    return ReportTable(
        "study_by_task",
        "study",
        "Against the study, by task",
        note,
        frame,
        [lay_out(_with_remarks(comparison, frame), [*columns, REMARK])],
        folded=True,
    ).with_energy(comparison, metered)


def _studied_models(comparison: Comparison, names: pd.Index) -> dict[str, str]:
    """Maps each model that ran with default settings to its name in the study.

    If a model ran under several conditions, the one nearest to the study's protocol is used.
    """
    runs = comparison.runs[
        comparison.runs["variant"].isin(names) & (comparison.runs["kind"] == "stream")
    ]
    departures = sum(runs[column] != value for column, value in _PROTOCOL.items())
    nearest = runs.assign(departures=departures).sort_values(["departures", "label"])
    chosen = set(nearest.drop_duplicates("variant")["label"])
    return {
        model: comparison.kinds["variant"][model] for model in comparison.models if model in chosen
    }


def _departures(comparison: Comparison, runs: pd.DataFrame) -> str:
    differences = [
        f"{column.replace('_', ' ')} {value}"
        for column, usual in _PROTOCOL.items()
        for value in sorted(set(runs[column].dropna()) - {usual})
    ]
    segments = runs["task_id"].map(
        {entry.task_id: entry.segments for entry in entries() if entry.task_id}
    )
    if (segments != runs["planned_segments"]).any():
        differences.append("other segments")
    if comparison.options.net or comparison.options.alpha != 1:
        differences.append("net or weighted energy")
    return f"Unlike the study's, these runs used {listed(differences)}." if differences else ""
