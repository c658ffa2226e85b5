"""A variant is one of a plan's models with one combination of its settings and policies."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from labconsole.errors import LabError, suggest
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.policies import Policy, policies_of
from labconsole.learners.info import Setting
from labconsole.learners.registry import (
    check_setting,
    defaults_of,
    expand_models,
    full_settings,
    is_retired,
    model_info,
)
from labconsole.learners.settings import show
from labconsole.notices.runs import SameVariant
from labconsole.privacy.masking import is_masked, shown_setting

MOST_VARIANTS = 10_000


@dataclass(frozen=True)
class Variant:
    model: str
    chosen: dict[str, Setting]  # what the plan sets
    policy: Policy | None = None  # of a cumulative model
    threads: int = 1
    display_name: str = ""
    names_threads: bool = False  # as its plan has several counts of them

    def name(self, base: Mapping[str, Setting], *, tuned: bool = False) -> str:
        """Return the model's name, followed by whatever differs from `base`."""
        changed = differences(self.chosen, base)
        changes = [f"{key}={shown_setting(key, show(value))}" for key, value in changed.items()]
        words = ["tuned", *changes] if tuned else changes
        if self.policy:
            words += self.policy.name_words()
        if self.names_threads:
            words.append(f"threads={self.threads}")
        name = self.display_name or self.model
        return f"{name} ({', '.join(words)})" if words else name


def differences(settings: Mapping[str, Setting], base: Mapping[str, Setting]) -> dict[str, Setting]:
    """Return the changed settings in the order of `base`, so that a variant has one name."""
    given = (key for key in base if key in settings)
    return {key: settings[key] for key in given if _typed(settings[key]) != _typed(base[key])}


def _typed(value: Setting) -> tuple[Setting, bool]:
    """1 is not 1.0: as scikit-learn's `max_features`, they are one feature and all of them."""
    return value, isinstance(value, float)


def variants_of(plan: Plan) -> list[Variant]:
    models = expand_models(plan.models)
    if not models:
        raise LabError("No model was chosen. Give one or more, such as --models imlp,lightgbm.")
    _check_names(plan.names, models)
    choices = _choices(plan, models)
    policies = {m: policies_of(model_info(m), plan.retrain, plan.history) for m in models}
    threads = list(dict.fromkeys(plan.threads))
    count = len(threads) * sum(
        len(policies[model]) * math.prod(map(len, choices[model].values())) for model in models
    )
    if count > MOST_VARIANTS:
        raise LabError(
            f"This plan has {count:,} variants, and the limit is {MOST_VARIANTS:,}. "
            "Give --set fewer values, or search them with `labconsole tune`."
        )
    variants = []
    for model, options in choices.items():
        for values in product(*options.values()):
            chosen = dict(zip(options, values, strict=True))
            full_settings(model, chosen)
            variants += [
                Variant(model, chosen, policy, n, plan.names.get(model, ""), len(threads) > 1)
                for policy, n in product(policies[model], threads)
            ]
    return variants


def distinct(
    variants: Sequence[Variant], cuts: Sequence[Sequence[int]]
) -> tuple[list[Variant], list[SameVariant]]:
    """Keep one of the variants that cannot differ on streams with these sizes of segments."""
    # A lone row is given twice: for training and for validation.
    most = {"segments": max(map(len, cuts)) - 1, "rows": max(sum(s) + s.count(1) for s in cuts)}

    def effect(variant: Variant) -> str:
        parameters, chosen = model_info(variant.model).parameters, dict(variant.chosen)
        for name, value in chosen.items():
            if isinstance(value, int) and name in parameters:
                chosen[name] = min(value, most.get(parameters[name].counts or "", value))
        return repr(replace(variant, chosen=chosen))

    def name(variant: Variant) -> str:
        return variant.name(defaults_of(variant.model))

    alike: dict[str, list[Variant]] = {}
    for variant in variants:
        alike.setdefault(effect(variant), []).append(variant)
    groups = [sorted(same, key=lambda v: name(v).count("=")) for same in alike.values()]
    notices = [SameVariant(name(other), name(kept)) for kept, *others in groups for other in others]
    return [kept for kept, *_ in groups], notices


def for_chosen_models(plan: Plan) -> Plan:
    """Drop the settings and names of models that the plan no longer runs."""
    models = expand_models(plan.models)
    return replace(
        plan,
        settings={k: v for k, v in plan.settings.items() if k.rpartition(".")[0] in models},
        names={model: name for model, name in plan.names.items() if model in models},
    )


def _choices(plan: Plan, models: list[str]) -> dict[str, dict[str, list[Setting]]]:
    choices: dict[str, dict[str, list[Setting]]] = {model: {} for model in models}
    for key, values in plan.settings.items():
        model, _, name = key.rpartition(".")
        _check_chosen(f"--set {key}", model, models)
        if is_retired(model, name):
            continue
        if not values:
            raise LabError(f"{key} is set to an empty list. Give it one value or more.")
        if any(map(is_masked, values)):
            raise LabError(f"{key} is a secret, which was not stored. Give --set {key}=VALUE.")
        checked = (check_setting(model, name, value) for value in values)
        choices[model][name] = list({_typed(value): value for value in checked}.values())
    return choices


def _check_names(names: Mapping[str, str], models: list[str]) -> None:
    shown = [names.get(model) or model for model in models]
    for model, name in names.items():
        _check_chosen(f"--names {model}={name}", model, models)
        if shown.count(name) > 1:
            raise LabError(f"Two models would be called {name!r}. Give --names one for each.")


def _check_chosen(typed: str, model: str, models: list[str]) -> None:
    if model not in models:
        raise LabError(
            f"{typed} is for {model!r}, which is not among the models. "
            f"Add it to --models, or correct it. {suggest(model, models)}"
        )
