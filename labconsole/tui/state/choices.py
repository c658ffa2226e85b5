"""What the user has picked: a plan, plus the settings of models that are not ticked just now."""

import math
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from labconsole.data import catalogue
from labconsole.data.sources import expand
from labconsole.errors import LabError
from labconsole.experiment.plan.options import OPTIONS, command_line, options_of, with_options
from labconsole.experiment.plan.plan import Plan
from labconsole.learners.info import Setting
from labconsole.learners.registry import counterpart, is_built_in
from labconsole.power.identity import kind_of_spec
from labconsole.power.specs import without_secrets

Value = TypeVar("Value")

# The options whose value names a meter.
METER_KEYS = tuple(key for key, option in OPTIONS.items() if option.metavar == "METER")


@dataclass(frozen=True)
class Choices:
    plan: Plan = field(default_factory=lambda: Plan(datasets=("digits",)))

    def changed(self, **options: Any) -> "Choices":
        """With these options, named by their plan keys, in place of its own."""
        return Choices(with_options(self.plan, options, add=False))

    def target_of(self, dataset: str) -> str | None:
        return self.plan.targets.get(dataset, self.plan.data.target)

    @cached_property
    def known_tasks(self) -> set[str]:
        """Those of the ticked datasets, as far as they are known without loading any."""
        if self.plan.data.task != "auto":
            return {self.plan.data.task}
        entries = map(catalogue.named, expand(self.plan.datasets))
        return {entry.task for entry in entries if entry}

    def rules_out(self, model: str, tasks: Collection[str]) -> bool:
        """Whether a model that can do these tasks is sure to be refused."""
        if self.known_tasks.issubset(tasks):
            return False
        if len(self.known_tasks) == 1:
            return True
        # An outside model's counterpart is known only once its library is imported.
        return is_built_in(model) and counterpart(model) not in self.plan.models

    def settings_of(self, model: str) -> dict[str, tuple[Setting, ...]]:
        named = ((*key.rpartition("."), values) for key, values in self.plan.settings.items())
        return {name: values for owner, _, name, values in named if owner == model}

    def with_settings(self, model: str, settings: dict[str, tuple[Setting, ...]]) -> "Choices":
        others = {k: v for k, v in self.plan.settings.items() if k.rpartition(".")[0] != model}
        return self.changed(set=others | {f"{model}.{k}": v for k, v in settings.items()})

    def variants_of(self, model: str) -> int:
        return math.prod(len(values) for values in self.settings_of(model).values())

    def count_runs(self, incremental: Container[str]) -> int:
        """The runs that are queued at first. The `incremental` models take no retraining policy."""
        plan = self.plan
        policies = len(plan.retrain) * len(plan.history)
        variants = sum(
            self.variants_of(model) * (1 if model in incremental else policies)
            for model in plan.models
        )
        samples = len(plan.seeds) * plan.splits * plan.repeats
        return len(expand(plan.datasets)) * variants * len(plan.threads) * samples

    @property
    def addresses(self) -> dict[str, str]:
        """The meters that would be reached over the network, by plan key."""
        specs = _meter_specs(self.plan)
        return {key: spec for key, spec in specs.items() if kind_of_spec(spec).remote}

    def without_secrets(self) -> "Choices":
        specs = _meter_specs(self.plan)
        return self.changed(**{key: without_secrets(spec) for key, spec in specs.items()})

    def command_line(self) -> str:
        return command_line(self.without_secrets().to_run())

    def to_run(self) -> Plan:
        """The plan, less what it holds for models and datasets that are not ticked."""
        plan = self.plan
        for chosen, noun in ((plan.datasets, "dataset"), (plan.models, "model")):
            if not chosen:
                raise LabError(f"No {noun} is chosen. Tick one with the space bar.")
        return replace(
            plan,
            settings={
                k: v for k, v in plan.settings.items() if k.rpartition(".")[0] in plan.models
            },
            names=_only(plan.names, plan.models),
            targets=_only(plan.targets, [*plan.datasets, *expand(plan.datasets)]),
        )


def with_exact_targets(plan: Plan) -> Plan:
    """A plan may name a target's dataset loosely, as by a file's stem. The console's never does."""
    if not plan.targets:
        return plan
    from labconsole.experiment.plan.loading import data_options_for  # it imports NumPy

    found = {source: data_options_for(plan, source).target for source in expand(plan.datasets)}
    own = {source: name for source, name in found.items() if name and name != plan.data.target}
    return replace(plan, targets=own)


def names_code(model: str) -> bool:
    """Whether the model is a `package.module:Class`, so that looking it up imports code."""
    return ":" in model


def _meter_specs(plan: Plan) -> dict[str, str]:
    options = options_of(plan)
    return {key: options[key] for key in METER_KEYS if options[key]}


def _only(table: Mapping[str, Value], keys: Container[str]) -> dict[str, Value]:
    return {key: value for key, value in table.items() if key in keys}
