"""What to call each run's variant, so that runs which are not comparable never share a name."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from labconsole import conditions
from labconsole.conditions import Condition, Effect, Run

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

_PROTOCOL = conditions.BY_NAME["protocol"]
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


class VariantLabel(NamedTuple):
    name: str  # such as "lightgbm [retrain drift]"
    suffix: str  # the rules and set-up that tell it from a namesake, such as " [meter rapl]"

    def __str__(self) -> str:
        return self.name + self.suffix


def data_key(run: Run) -> Hashable:
    """Equal for runs on the same stream, whatever its name and split."""
    return run.get("data_key") or (
        run.get("fingerprint") or run.get("dataset"),
        run.get("planned_segments"),
    )


def comparison_key(run: Run) -> str:
    return run.get("comparison_key") or conditions.comparison_key(run)


def label_runs(runs: Sequence[Run]) -> list[VariantLabel]:
    """Each run's variant, followed by the conditions that tell it from the others."""
    keys = [(data_key(run), comparison_key(run)) for run in runs]
    distinct = dict(zip(keys, runs, strict=True))
    rules = _rules_to_show(list(distinct.values()))
    labels: dict[Hashable, VariantLabel] = {}
    for variant, own in grouped(distinct, lambda key: distinct[key]["variant"]).items():
        namesakes = [distinct[key] for key in own]
        identity = conditions.differing(namesakes, _IDENTITY)
        setup = _without_implied(_differing_on_a_dataset(namesakes, _SETUP), namesakes)
        for key, run in zip(own, namesakes, strict=True):
            shown = [c for c in _IDENTITY if c in identity or _is_unusual(c, run)]
            suffix = _bracketed(run, [*rules[_PROTOCOL.of(run)], *setup])
            labels[key] = VariantLabel(variant + _bracketed(run, shown), suffix)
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


def natural(name: str) -> tuple[list[str | int], str]:
    """Sorts window=5 before window=10."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _rules_to_show(runs: Sequence[Run]) -> dict[Hashable, list[Condition]]:
    """By protocol, since one protocol's rules say nothing about another's runs."""
    by_name = grouped(runs, lambda run: run.get("dataset")).values()
    both = any(conditions.differing(own, [_PROTOCOL]) for own in by_name)
    return {
        protocol: [
            *([_PROTOCOL] if both and protocol != _PROTOCOL.default else []),
            *_differing_on_a_dataset(own, conditions.with_effect(Effect.RULES)),
        ]
        for protocol, own in grouped(runs, _PROTOCOL.of).items()
    }


def _differing_on_a_dataset(runs: Iterable[Run], among: Sequence[Condition]) -> list[Condition]:
    found = {
        c for own in grouped(runs, data_key).values() for c in conditions.differing(own, among)
    }
    return [condition for condition in among if condition in found]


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
    return str(value) not in run["variant"].removeprefix(run.get("model") or "")


def _bracketed(run: Run, shown: Iterable[Condition]) -> str:
    words = ", ".join(filter(None, (condition.describe(run) for condition in shown)))
    return f" [{words}]" if words else ""
