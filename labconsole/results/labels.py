"""What to call each run's variant, so that runs which are not comparable never share a name."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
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
