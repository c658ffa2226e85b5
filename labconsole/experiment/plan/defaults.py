"""These functions fill in what a plan leaves open about a user's file."""

from collections.abc import Container, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from labconsole.data.sources import catalogue
from labconsole.experiment.plan.plan import Plan

MODELS_FOR_FILES = ("imlp-lean", "lightgbm-lean")
RETRAINING_FOR_FILES = ("always", "growth:0.3")


def with_default_models(plan: Plan, given: Container[str] = ()) -> Plan:
    """Fill in the models for a user's file. `given` has the keys that the user has set."""
    if "models" in given or plan.data.study or not any(map(_is_file, plan.datasets)):
        return plan
    retrain = plan.retrain if "retrain" in given else RETRAINING_FOR_FILES
    return replace(plan, models=MODELS_FOR_FILES, retrain=retrain)


def with_decisions(plan: Plan, decided: Mapping[str, dict[str, Any]]) -> Plan:
    """Return the plan with the options that were decided for each of its files."""
    if len(plan.datasets) == len(decided) == 1:
        return replace(plan, data=replace(plan.data, **next(iter(decided.values()))))
    tables = {
        dataset: plan.per_dataset.get(dataset, {}) | options
        for dataset in plan.datasets
        for source, options in decided.items()
        if Path(dataset).resolve() == Path(source).resolve()
    }
    return replace(plan, per_dataset=plan.per_dataset | tables)


def _is_file(dataset: str) -> bool:
    name = dataset.casefold()
    return not (catalogue.named(name) or name == catalogue.SUITE_NAME or name.startswith("openml:"))
