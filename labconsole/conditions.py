"""What a run was made under, declared once, and which runs may be averaged or compared.

The functions take a run as a mapping by column name: a row of the view `results` or `queue`, or
`RunTotals.conditions`. A new condition is one line of `CONDITIONS`. It is stored by name, so the
session format stays as it is.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

RunFields = Mapping[str, Any]
Value = str | int | float | bool | None

TAG_PREFIX = "tag:"  # a user's tag `lr` is stored as the condition `tag:lr`
KEY_SEPARATOR = " | "


class Effect(Enum):
    """What it means for two runs to differ in a condition."""

    RULES = auto()  # they were asked different things: neither averaged nor ranked together
    MODEL = auto()  # they are rivals: ranked together, never averaged
    METER = auto()  # never averaged, and their joules do not compare
    SAMPLE = auto()  # they are samples of one thing, and are averaged
    NOTE = auto()  # worth saying, and keeps nothing apart


class Scope(Enum):
    """The runs that take a condition's default when they have stored no value."""

    ALL = auto()
    DATASET = auto()  # those on a dataset
    HOLDOUT = auto()  # those on a dataset, under the holdout protocol
    CUMULATIVE = auto()  # those that stream a dataset through a model that is not incremental


@dataclass(frozen=True)
class Condition:
    name: str  # its column in `results` and `queue`
    wording: str  # with {} for the value
    effect: Effect
    type: type = str
    default: Value = None  # for runs that were recorded without it
    scope: Scope = Scope.ALL
    stored: bool = True  # as a name and value row; false for a column of another table

    @property
    def keeps_apart(self) -> bool:
        return self.effect in (Effect.RULES, Effect.MODEL, Effect.METER)

    def parse(self, value: Any) -> Value:
        """From stored text or a data frame's cell. What is empty or unreadable is None."""
        written = str(value)
        if value is None or written == "" or (not isinstance(value, str) and written in _MISSING):
            return None
        if self.type is bool:
            return {"true": True, "false": False}.get(written.lower())
        try:
            return int(float(written)) if self.type is int else self.type(written)
        except (ValueError, OverflowError):
            return None

    def of(self, run: RunFields) -> Value:
        return self.parse(run.get(self.name))

    def describe(self, run: RunFields) -> str:
        """Such as "delay 2", or nothing if the run has no value."""
        value = self.of(run)
        if value is None and self.name == "meter_settings":
            value = "default"
        return "" if value is None or value is False else self.wording.format(value)


_MISSING = ("nan", "<NA>")

CONDITIONS: tuple[Condition, ...] = (
    Condition("model", "{}", Effect.MODEL, stored=False),
    Condition("variant", "{}", Effect.MODEL, stored=False),
    Condition("seed", "seed {}", Effect.SAMPLE, int, stored=False),
    Condition("row_order", "{} order", Effect.RULES, stored=False),
    Condition("preprocess", "preprocess {}", Effect.RULES, stored=False),
    Condition("decision", "decision {}", Effect.RULES, stored=False),
    Condition("energy_source", "meter {}", Effect.METER, stored=False),
    Condition("meter_settings", "meter settings {}", Effect.METER, stored=False),
    Condition("device", "{}", Effect.MODEL, stored=False),
    Condition("threads", "threads {}", Effect.MODEL, int, stored=False),
    Condition("host", "on {}", Effect.NOTE, stored=False),
    Condition("protocol", "{} protocol", Effect.RULES, str, "holdout", Scope.DATASET),
    Condition("delay", "delay {}", Effect.RULES, int, 0, Scope.DATASET),
    Condition("retrain", "retrain {}", Effect.MODEL, str, "always", Scope.CUMULATIVE),
    Condition("history", "history {}", Effect.MODEL, str, "all", Scope.CUMULATIVE),
    Condition("split", "split {}", Effect.SAMPLE, int, 0, Scope.DATASET),
    Condition("repeat", "repeat {}", Effect.SAMPLE, int, 0),
    Condition("test_size", "test size {}", Effect.RULES, float, 0.15, Scope.HOLDOUT),
    Condition("code", "code {:.8}", Effect.MODEL),  # an outside model's source, as a fingerprint
    Condition("implementation", "{}", Effect.NOTE),
    Condition("disturbed", "disturbed", Effect.NOTE, bool, False),
    Condition("commit", "commit {}", Effect.NOTE),
    Condition("tags", "{}", Effect.MODEL, stored=False),  # gathered from the `tag:` rows
    Condition("scored_from", "scored after segment {}", Effect.RULES, int, 0, Scope.DATASET),
    Condition("task", "{}", Effect.RULES, str, "classification", Scope.DATASET),
    Condition("metric", "ranked by {}", Effect.NOTE),
    Condition("positive", "positive class {}", Effect.RULES),
    Condition("score_function", "scored by {}", Effect.RULES),
    # Without a unit, a delay counts segments.
    Condition("delay_unit", "delay unit {}", Effect.RULES),
    Condition("labelled_at", "labels at {}", Effect.RULES),
    Condition("scenario", "scenario {}", Effect.RULES),
    Condition("drift_rule", "watching the {}", Effect.MODEL),
    Condition("holds_runs", "holds other runs", Effect.NOTE, bool, False),  # a recording's own run
    Condition("unseen", "unseen work ({})", Effect.NOTE),
    Condition("busy_cores", "{:.2g} busy cores", Effect.NOTE, float),
)
BY_NAME = {condition.name: condition for condition in CONDITIONS}
STORED = tuple(condition for condition in CONDITIONS if condition.stored)
# Runs that differ in one of these are in different parts of a report.
OF_A_PART = tuple(
    BY_NAME[name] for name in ("task", "protocol", "delay", "delay_unit", "labelled_at", "scenario")
)
APART = tuple(condition for condition in CONDITIONS if condition.keeps_apart)


def with_effect(*effects: Effect) -> tuple[Condition, ...]:
    return tuple(condition for condition in CONDITIONS if condition.effect in effects)


def label_wait(run: RunFields) -> str:
    """Such as "delay 2", "delay 14d" or "labels at closed_on". It is empty if they come at once."""
    delay, unit = BY_NAME["delay"].of(run), BY_NAME["delay_unit"].of(run)
    words = [BY_NAME["labelled_at"].describe(run)]
    words.append(f"delay {delay}{unit if unit and unit != 'period' else ''}" if delay else "")
    return ", ".join(filter(None, words))


def comparison_key(run: RunFields) -> str:
    """Runs on one dataset are averaged only if this is equal. `results` has it as a column."""
    return _key(run, APART)


def rules_key(run: RunFields) -> str:
    """Runs on one dataset are ranked against each other only if this is equal."""
    return _key(run, with_effect(Effect.RULES))


def meter_key(run: RunFields) -> str:
    """Joules are set against each other only if this is equal."""
    return _key(run, with_effect(Effect.METER))


def measuring_key(run: RunFields) -> str:
    """One run's segments are added up only if this stayed the same, as across a resume."""
    return _key(run, (*with_effect(Effect.METER), BY_NAME["device"], BY_NAME["host"]))


def differing(runs: Sequence[RunFields], among: Iterable[Condition] = APART) -> list[Condition]:
    """The conditions in which these runs differ, leaving out those that only some can have."""

    def values(condition: Condition) -> set[Value]:
        found = {condition.of(run) for run in runs}
        return found - {None} if condition.default is not None else found

    return [condition for condition in among if len(values(condition)) > 1]


def resolve(stored: Mapping[str, str], *, on_dataset: bool, cumulative: bool) -> dict[str, Value]:
    """A run's name and value rows as its columns: typed, with defaults, and the tags in one."""
    in_scope = {
        Scope.ALL: True,
        Scope.DATASET: on_dataset,
        Scope.HOLDOUT: on_dataset and (stored.get("protocol") or "holdout") == "holdout",
        Scope.CUMULATIVE: cumulative,
    }
    columns: dict[str, Value] = {}
    for condition in STORED:
        value = condition.of(stored)
        default = condition.default if in_scope[condition.scope] else None
        columns[condition.name] = default if value is None else value
    tags = sorted(name for name in stored if name.startswith(TAG_PREFIX))
    written = ", ".join(f"{name.removeprefix(TAG_PREFIX)}={stored[name]}" for name in tags)
    return columns | {"tags": written or None}


def as_text(value: Value) -> str:
    """A value as it is stored."""
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _key(run: RunFields, conditions: Iterable[Condition]) -> str:
    values = ((condition.name, condition.of(run)) for condition in conditions)
    return KEY_SEPARATOR.join(f"{name}={as_text(v)}" for name, v in values if v is not None)
