"""What to call each run's variant, so that runs which are not comparable never share a name."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from os.path import commonprefix
from typing import NamedTuple

from labconsole import conditions
from labconsole.conditions import OF_A_PART, Condition, Effect
from labconsole.results.run import Run, grouped

_RULES = tuple(c for c in conditions.with_effect(Effect.RULES) if c not in OF_A_PART)
# These say where a model ran, which may change from one dataset to the next. The other conditions
# with the effect MODEL say which model it is, whatever the dataset.
_SETUP = (
    *conditions.with_effect(Effect.METER),
    conditions.BY_NAME["device"],
    conditions.BY_NAME["threads"],
)
_IDENTITY = tuple(
    condition
    for condition in conditions.with_effect(Effect.MODEL)
    if condition not in _SETUP and condition.name != "variant"
)

_BRACKETS = re.compile(r" ([(\[])(.*?)([)\]])(?= [(\[#]|$)")
# A value that is a word, such as the policy in "retrain=once", can be read without its key.
_KEY_OF_A_WORD = re.compile(r"^\w+[= ](?=[a-z])(?!(?:true|false|none|auto|all)$)")
_SHORTEST_MODEL = 13


class VariantLabel(NamedTuple):
    name: str  # such as "lightgbm [retrain drift]"
    suffix: str  # the rules and set-up that tell it from a namesake, such as " [meter rapl]"

    def __str__(self) -> str:
        return self.name + self.suffix


def label_runs(runs: Sequence[Run]) -> list[VariantLabel]:
    """Gives each run's variant, followed by the conditions that tell it from the others."""
    keys = [(run.dataset, run.comparison_key) for run in runs]
    distinct = dict(zip(keys, runs, strict=True))
    labels: dict[Hashable, VariantLabel] = {}
    for part in grouped(distinct.values(), lambda r: tuple(c.of(r) for c in OF_A_PART)).values():
        datasets = {run.dataset for run in part}
        on_them = [run for run in distinct.values() if run.dataset in datasets]
        rules = [
            *_differing_on_a_dataset(on_them, OF_A_PART),
            *_differing_on_a_dataset(part, _RULES),
        ]
        for variant, namesakes in grouped(part, lambda run: run.variant).items():
            identity = conditions.differing(namesakes, _IDENTITY)
            setup = _without_implied(_differing_on_a_dataset(namesakes, _SETUP), namesakes)
            for run in namesakes:
                shown = [c for c in _IDENTITY if c in identity or _is_unusual(c, run)]
                name, suffix = variant + _bracketed(run, shown), _bracketed(run, [*rules, *setup])
                labels[run.dataset, run.comparison_key] = VariantLabel(name, suffix)
    for same_data in grouped(distinct, lambda key: key[0]).values():
        unique = numbered([str(labels[key]) for key in same_data])
        for key, whole in zip(same_data, unique, strict=True):
            labels[key] = VariantLabel(labels[key].name, whole.removeprefix(labels[key].name))
    return [labels[key] for key in keys]


def numbered(labels: Sequence[str]) -> list[str]:
    """The same labels, with a number after any that is already taken."""
    taken = Counter(labels)
    seen: set[str] = set()
    unique = []
    for label in labels:
        candidate, number = label, 1
        while candidate in seen or (number > 1 and candidate in taken):
            number += 1
            candidate = f"{label} #{number}"
        seen.add(candidate)
        unique.append(candidate)
    return unique


def short_names(names: Iterable[str], width: int) -> dict[str, str]:
    """Maps each name to one of at most `width` characters that keeps the settings that differ.

    Keys go first, then the settings that all variants of the model share, and then the middle of
    the model's name. A name stays longer than `width` if it could not otherwise be told apart.
    """
    models = {name: _BRACKETS.split(name)[0] for name in names}
    short: dict[str, str] = {}
    for model, variants in grouped(models, models.__getitem__).items():
        shared = set.intersection(*map(_settings_in, variants))
        whole = [name.removeprefix(model) for name in variants]
        # All of a model's variants are written alike, so that they can be compared at a glance.
        for spared in (None, set[str](), shared):
            endings = [e if spared is None else min(e, _without(e, spared), key=len) for e in whole]
            if len(model) + max(map(len, endings)) <= width:
                break
        start = _cut(model, models.values(), max(width - max(map(len, endings)), _SHORTEST_MODEL))
        short |= {name: start + ending for name, ending in zip(variants, endings, strict=True)}
    taken = Counter(short.values())
    return {name: name if taken[short[name]] > 1 else short[name] for name in models}


def _settings_in(name: str) -> set[str]:
    return {setting for _, inside, _ in _BRACKETS.findall(name) for setting in inside.split(", ")}


def _without(ending: str, shared: set[str]) -> str:
    """Drops the keys that can be spared, and puts an ellipsis in place of the shared settings."""

    def brief(brackets: re.Match[str]) -> str:
        settings = brackets[2].split(", ")
        kept = [_KEY_OF_A_WORD.sub("", setting) for setting in settings if setting not in shared]
        if len(kept) < len(settings):
            kept.append("…")
        return f" {brackets[1]}{', '.join(kept)}{brackets[3]}"

    return _BRACKETS.sub(brief, ending)


def _cut(name: str, others: Iterable[str], width: int) -> str:
    """Cuts out the middle, or keeps the word at which a name such as a command starts to differ."""
    if len(name) <= width:
        return name
    tail = (width - 1) // 3
    head = width - 1 - tail
    ends = name[:head], name[len(name) - tail :]
    alike = [o for o in others if o != name and o.startswith(ends[0]) and o.endswith(ends[1])]
    if not alike:
        return "…".join(ends)
    same = max(len(commonprefix([name, other])) for other in alike)  # noqa: RUF071
    start = max(name.rfind(" ", 0, same) + 1, same - head // 2)
    rest = name[start:] if len(name) - start <= head else name[start : start + head - 1] + "…"
    return f"{name[:tail]}…{rest}"


def _differing_on_a_dataset(runs: Iterable[Run], among: Sequence[Condition]) -> list[Condition]:
    by_dataset = grouped(runs, lambda run: run.dataset).values()
    differing = {c for rivals in by_dataset for c in conditions.differing(rivals, among)}
    return [condition for condition in among if condition in differing]


def _without_implied(setup: list[Condition], runs: Sequence[Run]) -> list[Condition]:
    """Leaves out a meter's settings where the meter's name already tells the runs apart."""
    settings = conditions.BY_NAME["meter_settings"]
    by_meter = grouped(runs, lambda run: run.get("energy_source")).values()
    needed = any(conditions.differing(own, [settings]) for own in by_meter)
    return [condition for condition in setup if condition is not settings or needed]


def _is_unusual(condition: Condition, run: Run) -> bool:
    """A policy or a tag is shown even with no namesake, unless the variant's name has it."""
    value = condition.of(run)
    if value in (None, condition.default) or (
        condition.default is None and condition.name != "tags"
    ):
        return False
    return str(value) not in run.variant.removeprefix(run.model)


def _bracketed(run: Run, shown: Iterable[Condition]) -> str:
    words = ", ".join(filter(None, (condition.describe(run) for condition in shown)))
    return f" [{words}]" if words else ""
