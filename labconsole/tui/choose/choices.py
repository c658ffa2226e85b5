"""Holds what the user has picked: a plan, and the settings of models that are not ticked."""

import math
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from labconsole.data.options import DataOptions
from labconsole.data.sources import catalogue
from labconsole.data.sources.names import expand
from labconsole.errors import LabError
from labconsole.experiment.plan.defaults import with_default_models
from labconsole.experiment.plan.options import OPTIONS, command_line, options_of, with_options
from labconsole.experiment.plan.plan import Plan
from labconsole.learners.info import Setting
from labconsole.learners.registry import counterpart, is_built_in, model_info, ungrouped
from labconsole.power.identity import kind_of_spec
from labconsole.power.specs import without_secrets

Value = TypeVar("Value")

# The options whose value names a meter.
METER_KEYS = tuple(key for key, option in OPTIONS.items() if option.metavar == "METER")

_SHARED_KEYS = ("time", "period", "task")

# What `r` runs at the first start. imlp-lean is last, so that no result waits for it to compile.
FIRST_PLAN = Plan(("digits",), ("lightgbm-lean", "imlp", "imlp-lean"), retrain=("growth:0.3",))


@dataclass(frozen=True)
class Choices:
    plan: Plan = field(default_factory=lambda: Plan(datasets=("digits",)))

    @cached_property
    def models(self) -> tuple[str, ...]:
        """The ticked models. The plan keeps a group's name, since `run` treats groups apart."""
        return tuple(ungrouped(self.plan.models))

    def toggled(self, key: str, name: str) -> "Choices":
        """Returns a copy with one of the `datasets` or `models` ticked or unticked."""
        given = getattr(self.plan, key)
        if name not in (self.models if key == "models" else given):
            return self.changed(**{key: (*given, name)})
        if key == "models":  # a group that loses a member gives way to those that can run
            parts = ((item, ungrouped([item])) for item in given)
            given = [
                model
                for item, members in parts
                for model in (members if name in members else [item])
                if model == item or not self.leaves_out(model)
            ]
        return self.changed(**{key: tuple(dict.fromkeys(n for n in given if n != name))})

    def changed(self, **options: Any) -> "Choices":
        """Returns a copy with these options, which are named by their plan keys."""
        return Choices(with_options(self.plan, options, add=False))

    def with_models_for_files(self) -> "Choices":
        """Gives a user's file its default models, unless the user has chosen others."""
        chosen = (self.plan.models, self.plan.retrain)
        untouched = any(chosen == (plan.models, plan.retrain) for plan in (FIRST_PLAN, Plan()))
        return Choices(with_default_models(self.plan)) if untouched else self

    def options_for(self, dataset: str) -> DataOptions:
        data = replace(self.plan.data, **self.plan.per_dataset.get(dataset, {}))
        return replace(data, target=self.plan.targets.get(dataset, data.target))

    def with_options_for(self, dataset: str, changes: Mapping[str, Any]) -> "Choices":
        """Returns a copy in which the changes hold for this dataset, and a few for all."""
        plan = self.plan
        shared = {k: v for k, v in changes.items() if k in _SHARED_KEYS or v is None}
        table = {k: v for k, v in plan.per_dataset.get(dataset, {}).items() if k not in changes}
        table |= {k: v for k, v in changes.items() if k not in shared and k != "target"}
        targets = plan.targets | ({dataset: changes["target"]} if changes.get("target") else {})
        data, tables = replace(plan.data, **shared), plan.per_dataset | {dataset: table}
        return Choices(replace(plan, data=data, targets=targets, per_dataset=tables))

    @cached_property
    def _tasks(self) -> list[str | None]:
        """The task of each ticked dataset, as far as that is known without loading it."""
        entries = map(catalogue.named, expand(self.plan.datasets))
        given = self.plan.data.task
        return [given if given != "auto" else entry.task if entry else None for entry in entries]

    @cached_property
    def known_tasks(self) -> set[str]:
        return {task for task in self._tasks if task}

    def leaves_out(self, model: str) -> bool:
        """Returns whether the model came with its group, and can do none of the datasets."""
        grouped = model in self.models and model not in self.plan.models
        return grouped and bool(self._tasks) and not self._datasets_for(model)

    def _datasets_for(self, model: str) -> int:
        if len(self.known_tasks) < 2 and model in self.plan.models:
            return len(self._tasks)
        tasks = model_info(model).tasks if is_built_in(model) else self.known_tasks
        return sum(task is None or task in tasks for task in self._tasks)

    def rules_out(self, model: str, tasks: Collection[str]) -> bool:
        """Returns whether a model that can do these tasks is sure to be refused."""
        if self.known_tasks.issubset(tasks):
            return False
        if model in self.models and model not in self.plan.models:
            return False
        if len(self.known_tasks) == 1:
            return True
        # An outside model's counterpart is known only once its library is imported.
        return is_built_in(model) and counterpart(model) not in self.models

    def settings_of(self, model: str) -> dict[str, tuple[Setting, ...]]:
        named = ((*key.rpartition("."), values) for key, values in self.plan.settings.items())
        return {name: values for owner, _, name, values in named if owner == model}

    def with_settings(self, model: str, settings: dict[str, tuple[Setting, ...]]) -> "Choices":
        others = {k: v for k, v in self.plan.settings.items() if k.rpartition(".")[0] != model}
        return self.changed(set=others | {f"{model}.{k}": v for k, v in settings.items()})

    def variants_of(self, model: str) -> int:
        return math.prod(len(values) for values in self.settings_of(model).values())

    def count_runs(self, incremental: Container[str]) -> int:
        """Counts the runs that are queued at first. `incremental` models take no policy."""
        plan = self.plan
        policies = len(plan.retrain) * len(plan.history)
        streams = sum(
            self._datasets_for(model)
            * self.variants_of(model)
            * (1 if model in incremental else policies)
            for model in self.models
        )
        return streams * len(plan.threads) * len(plan.seeds) * plan.splits * plan.repeats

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
        """Returns the plan without what it holds for models and datasets that are not ticked."""
        plan = self.plan
        for chosen, noun in ((plan.datasets, "dataset"), (plan.models, "model")):
            if not chosen:
                raise LabError(f"No {noun} is chosen. Tick one with the space bar.")
        sources = [*plan.datasets, *expand(plan.datasets)]
        tables = {name: table for name, table in _only(plan.per_dataset, sources).items() if table}
        if set(tables) == set(sources) and len(tables) == 1:  # A command line can then hold them.
            plan = replace(plan, data=replace(plan.data, **tables.popitem()[1]))
        return replace(
            plan,
            per_dataset=tables,
            settings={
                k: v for k, v in plan.settings.items() if k.rpartition(".")[0] in self.models
            },
            names=_only(plan.names, self.models),
            targets=_only(plan.targets, sources),
        )


def with_exact_targets(plan: Plan) -> Plan:
    """Keys each target by its dataset's exact name, where a plan may give a file's stem."""
    if not plan.targets:
        return plan
    from labconsole.experiment.plan.loading import data_options_for  # it imports NumPy

    resolved = {source: data_options_for(plan, source).target for source in expand(plan.datasets)}
    specific = {
        source: name for source, name in resolved.items() if name and name != plan.data.target
    }
    return replace(plan, targets=specific)


def names_code(model: str) -> bool:
    """Returns whether the model is a `package.module:Class`, whose look-up imports code."""
    return ":" in model


def _meter_specs(plan: Plan) -> dict[str, str]:
    options = options_of(plan)
    return {key: options[key] for key in METER_KEYS if options[key]}


def _only(table: Mapping[str, Value], keys: Container[str]) -> dict[str, Value]:
    return {key: value for key, value in table.items() if key in keys}
