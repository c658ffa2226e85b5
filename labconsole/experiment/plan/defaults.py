"""A user's file has other default models than the study's datasets have."""

from collections.abc import Container
from dataclasses import replace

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


def _is_file(dataset: str) -> bool:
    name = dataset.casefold()
    return not (catalogue.named(name) or name == catalogue.SUITE_NAME or name.startswith("openml:"))
