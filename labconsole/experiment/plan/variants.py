"""The variants of a plan's models: each model with each combination of its settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

from labconsole.errors import LabError, suggest
from labconsole.experiment.plan.plan import Plan
from labconsole.learners.info import Setting
from labconsole.learners.registry import check_setting, expand_models, full_settings, model_info
from labconsole.learners.settings import show


@dataclass(frozen=True)
class Variant:
    model: str
    chosen: dict[str, Setting]  # what the plan sets

    def name(self, base: Mapping[str, Setting], *, tuned: bool = False) -> str:
        """The model, with whatever is set otherwise than in `base`."""
        changes = [f"{key}={show(value)}" for key, value in differences(self.chosen, base).items()]
        marks = ["tuned"] * tuned + changes
        return f"{self.model} ({', '.join(marks)})" if marks else self.model


def differences(settings: Mapping[str, Setting], base: Mapping[str, Setting]) -> dict[str, Setting]:
    """In the order of `base`, so that a variant has one name however it was typed."""
    return {key: settings[key] for key in base if key in settings and settings[key] != base[key]}


def variants_of(plan: Plan) -> list[Variant]:
    models = expand_models(plan.models)
    if not models:
        raise LabError("No model was chosen. Give one or more, such as --models imlp,lightgbm.")
    choices: dict[str, dict[str, list[Setting]]] = {model: {} for model in models}
    for key, values in plan.settings.items():
        model, _, name = key.rpartition(".")
        if model not in choices:
            raise LabError(
                f"--set {key} is for {model!r}, which is not among the models. "
                f"Add it to --models, or correct it. {suggest(model, models)}"
            )
        if not values:
            raise LabError(f"{key} is set to an empty list. Give it one value or more.")
        checked = (check_setting(model, name, value) for value in values)
        choices[model][name] = list(dict.fromkeys(checked))
    variants = [
        Variant(model, dict(zip(options, values, strict=True)))
        for model, options in choices.items()
        for values in product(*options.values())
    ]
    for variant in variants:
        full_settings(variant.model, variant.chosen)
    return variants


def defaults_of(model: str) -> dict[str, Setting]:
    return {name: parameter.default for name, parameter in model_info(model).parameters.items()}
