"""A model can run on a dataset if it supports the task, and the data is within its limits."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from labconsole import text
from labconsole.data.streams.splitting import HELD_OUT_SHARE
from labconsole.data.streams.stream import Stream, Summary
from labconsole.errors import LabError
from labconsole.experiment.plan.policies import Policy, Trigger
from labconsole.experiment.plan.variants import Variant
from labconsole.learners.info import ModelInfo
from labconsole.learners.registry import counterpart, imported_info, learner_class, needs_raw_rows
from labconsole.notices.runs import ModelsLeftOut
from labconsole.tasks import Regression, held_out_rows
from labconsole.text import plural


def suited(
    variants: Sequence[Variant], summary: Summary, named: Collection[str], *, mixed: bool
) -> tuple[list[Variant], ModelsLeftOut | None]:
    """Return the variants that support the dataset's task, and a notice about the others.

    One that was `named`, and not merely part of a group, is refused instead. In a plan of `mixed`
    tasks, a model may leave a dataset to its counterpart, as `majority` does to `mean`.
    """
    models = dict.fromkeys(variant.model for variant in variants)
    unsupported = [model for model in models if summary.task not in imported_info(model).tasks]
    if not unsupported:
        return list(variants), None
    refused = [
        model
        for model in unsupported
        if model in named and not (mixed and counterpart(model) in models)
    ]
    if refused or len(unsupported) == len(models):
        raise _refusal(refused or unsupported, summary, mixed=mixed)
    notice = ModelsLeftOut(summary.name, tuple(unsupported), summary.task)
    return [variant for variant in variants if variant.model not in unsupported], notice


def check_model(
    model: str, stream: Stream, policy: Policy | None, sizes: Sequence[int], fewer_rows: str = ""
) -> None:
    """Refuses what the model cannot take. Without a policy it is given a segment at a time.

    `fewer_rows` is the advice for too many rows, where neither history nor segments would help.
    """
    info, summary = imported_info(model), stream.summary
    if summary.task not in info.tasks:
        raise _refusal([model], summary, mixed=False)
    if info.private and not stream.schema:
        raise LabError(
            f"{model} would not be private under --preprocess {summary.preprocess}, which scales "
            "the rows without noise. Start a session with --preprocess running."
        )
    if info.private and policy and policy.trigger is Trigger.DRIFT:
        raise LabError(
            f"{model} would not be private under --retrain drift, since the rows would decide when "
            "it is fitted. Choose a fixed schedule."
        )
    if needs_raw_rows(model) and not stream.schema:
        raise LabError(
            f"{model} takes the raw columns, and --preprocess {summary.preprocess} makes one "
            "matrix of them. Start a session with --preprocess running."
        )
    limits, classes = info.limits, len(summary.class_names)
    if limits.classes and classes > limits.classes:
        raise LabError(
            f"{model} tells only {limits.classes} classes apart, and {summary.name} has {classes}. "
            "Choose another model for it."
        )
    if limits.features and summary.features > limits.features:
        encoded = " after one-hot encoding" if summary.categorical_columns else ""
        raise LabError(
            f"{model} takes at most {plural(limits.features, 'feature')}, and {summary.name} has "
            f"{summary.features:,}{encoded}. Leave columns out with --drop, or use another model."
        )
    if limits.rows:
        _check_rows(info, limits.rows, summary, policy, sizes, fewer_rows)


def _refusal(models: list[str], summary: Summary, *, mixed: bool) -> LabError:
    others = {model: other for model in models if (other := counterpart(model))}
    fixes = [
        f"add {other} beside {model}" if mixed else f"use {other} for {model}"
        for model, other in others.items()
    ]
    if rest := [model for model in models if model not in others]:
        fixes.append(f"leave out {text.listed(rest, len(rest))}")
    fix = " and ".join(fixes)
    if mixed:
        fix += ", or give each task a plan of its own"
    if summary.task == Regression.name:
        target = f"the target of {summary.name} is a number"
    else:
        target = f"the target of {summary.name} is read as classes"
        fix += ". If it is a quantity, add --task regression"
    return LabError(f"{_have_no_form(models, summary)}, and {target}. {fix[0].upper()}{fix[1:]}.")


def _have_no_form(models: list[str], summary: Summary) -> str:
    names = text.listed(models, len(models))
    return f"{names} {'has' if len(models) == 1 else 'have'} no {summary.task} form"


def _check_rows(
    info: ModelInfo,
    limit: int,
    summary: Summary,
    policy: Policy | None,
    sizes: Sequence[int],
    advice: str,
) -> None:
    """`sizes` counts the labels that arrive at a time."""
    holds_out = learner_class(info.name).uses_validation

    def most_rows(policy: Policy) -> int:
        rows = max(_rows_of_fits(sizes, policy), default=0)
        return rows - held_out_rows(rows, HELD_OUT_SHARE) if holds_out else rows

    policy = policy or Policy(history="1")
    if (most := most_rows(policy)) <= limit:
        return
    # More history never means fewer rows, so this counts the values of --history that fit.
    history = bisect_right(
        range(1, len(sizes)), limit, key=lambda k: most_rows(replace(policy, history=str(k)))
    )
    if history:
        fix = f"Use --history {history}{' or less' if history > 1 else ''}."
    else:
        cut = "a shorter --period" if summary.period else f"--segment-size {limit} or less"
        fix = f"Cut smaller segments with {cut}{'' if info.incremental else ', and set --history'}."
    raise LabError(
        f"{info.name} takes at most {plural(limit, 'row')} in a fit, and would get {most:,} "
        f"of {summary.name}. {advice or fix}"
    )


def _rows_of_fits(sizes: Sequence[int], policy: Policy) -> Iterator[int]:
    """Yield the rows of each fit that could happen. Drift may be detected at any segment."""
    starts, last_fit = list(accumulate(sizes, initial=0)), 0
    for segment, end in enumerate(starts[1:]):
        may_fit = not segment or policy.trigger is Trigger.DRIFT
        if may_fit or policy.is_scheduled(segment, end, starts[last_fit + 1]):
            last_fit = segment
            yield end - starts[policy.first_segment(segment)]
