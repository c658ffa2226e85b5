"""Describes each dataset and model, and the whole plan, for the Choose pane."""

from collections.abc import Sequence
from pathlib import Path

from labconsole import text
from labconsole.data.sources import catalogue
from labconsole.experiment.plan.plan import Plan
from labconsole.learners.catalogue.families import HEADINGS
from labconsole.learners.info import ModelInfo
from labconsole.learners.registry import missing_extra
from labconsole.tui.choose.checklist import ChecklistItem

DOWNLOAD, NO_EXTRA = "↓", "!"
BADGES = {DOWNLOAD: "needs a download", NO_EXTRA: "needs an extra"}

_MOST_NAMES = 3


def datasets() -> dict[str, ChecklistItem]:
    entries, offers = catalogue.entries(), {}
    for entry in entries:
        features = "" if entry.features is None else f" × {entry.features:,}"
        size = f"{entry.rows:,}{features or ' rows'}"
        target = f"{entry.classes} classes" if entry.classes else "regression"
        shape = f"{size}, {target}, {entry.segments} segments"
        where = entry.task_id and f"{entry.source}, {'cached' if entry.cached else 'to download'}"
        about = "; ".join(part for part in (shape, entry.note, where) if part)
        facts = (f"{entry.rows:,}", str(entry.classes or "number"), str(entry.segments))
        badge = "" if entry.cached else DOWNLOAD
        offers[entry.name] = ChecklistItem(entry.name, entry.name, about, facts, badge=badge)
    suite, missing = catalogue.SUITE_NAME, sum(not entry.cached for entry in entries)
    offers[suite] = ChecklistItem(
        suite,
        f"{suite} (all {len(catalogue.TASKS)})",
        "Every task of the study" + (f"; {missing} to download" if missing else ""),
        badge=DOWNLOAD if missing else "",
    )
    return offers


def models(infos: Sequence[ModelInfo]) -> dict[str, ChecklistItem]:
    """Lists the models by family. A plug-in's family follows the built-in ones."""
    families = list(dict.fromkeys((*HEADINGS, *(info.family for info in infos))))
    ordered = sorted(infos, key=lambda info: (families.index(info.family), _place(info)))
    return {info.name: _model(info) for info in ordered}


def other(name: str) -> ChecklistItem:
    """Describes a file, an OpenML task or a class that is in neither list."""
    return ChecklistItem(
        name, Path(name).name or name, f"Enter shows more about {Path(name).name or name}"
    )


def in_words(plan: Plan) -> str:
    """Describes what `r` would run, with the options that matter most."""
    if not (plan.models and plan.datasets):
        return f"Tick a {'model' if plan.datasets else 'dataset'} with the space bar."
    names = ["the study's models" if model == "all" else model for model in plan.models]
    files = [Path(name).name or name for name in plan.datasets]
    facts = [f"{_few(names, 'model', _MOST_NAMES)} on {_few(files, 'dataset', 1)}"]
    if plan.data.study:
        facts.append("as in the study")
    if plan.data.temporal:
        facts.append(f"by {plan.data.period}" if plan.data.period else "in time order")
    elif plan.data.order:
        facts.append(f"{plan.data.order} order")
    if plan.retrain != Plan.retrain:
        facts.append(f"retrain {_few(plan.retrain, 'way', 1)}")
    if plan.data.task != "auto":
        facts.append(f"as {plan.data.task}")
    if plan.decision == "balanced":
        facts.append("rare classes favoured")
    counts = {"seed": len(plan.seeds), "split": plan.splits, "repeat": plan.repeats}
    facts += [text.plural(count, noun) for noun, count in counts.items() if count > 1]
    return "; ".join(facts)


def _few(names: Sequence[str], noun: str, most: int) -> str:
    return ", ".join(names) if len(names) <= most else text.plural(len(names), noun)


def _place(info: ModelInfo) -> tuple[bool, bool]:
    """The IMLPs lead their family, and a model that needs tuning first ends it."""
    return bool(info.tuned_from), not info.name.startswith("imlp")


def _model(info: ModelInfo) -> ChecklistItem:
    family, absent = info.family, missing_extra(info)
    about = f"Needs the extra {info.extra}: Enter says how. " if absent else ""
    about += f"{info.tasks[0].title()} only. " if len(info.tasks) == 1 else ""
    return ChecklistItem(
        info.name,
        info.name,
        about + info.summary,
        ("incremental" if info.incremental else "retrained",),
        info.tasks,
        HEADINGS.get(family, family.capitalize()),
        NO_EXTRA if absent else "",
    )
