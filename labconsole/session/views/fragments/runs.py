"""This module generates the parts of views that follow from the declared metrics and conditions."""

from collections.abc import Iterable

from labconsole import conditions, metrics
from labconsole.conditions import Condition, Scope
from labconsole.metrics import Fold, Metric
from labconsole.notices.flags import Flag
from labconsole.session.enums import TRAINING_PHASES
from labconsole.session.format import literal

# The widest views have these groups of columns, beside the declared metrics and conditions.
_RUN = "session run_id dataset model variant seed status"
_RUN_DETAILS = """
    settings error traceback kind uid tuning_uid incremental network dataset_id fingerprint task_id
    generated stated_error comparison_key exclusion
"""
_COSTS = "train_seconds infer_seconds cpu_seconds train_joules infer_joules weighted_joules"
_QUALITY = "energy_source energy_note energy_flags coverage"

_PARTS = [
    (part, cost) for part in ("train", "infer") for cost in ("seconds", "joules", "net_joules")
]
_IN_SCOPE = {
    Scope.ALL: "true",
    Scope.DATASET: "r.dataset_id IS NOT NULL",
    Scope.HOLDOUT: "r.dataset_id IS NOT NULL AND coalesce(g.protocol, 'holdout') = 'holdout'",
    Scope.CUMULATIVE: "r.kind = 'stream' AND NOT coalesce(r.incremental, false)",
}
_LATEST = (Fold.LATEST, Fold.RUN)
_TYPES = {str: "VARCHAR", int: "BIGINT", float: "DOUBLE", bool: "BOOLEAN"}


def generate() -> dict[str, str]:
    """Return each piece of SQL under the name that a view gives it."""
    scores = [metric for metric in metrics.METRICS if metric.fold is not Fold.COST]
    folded = [metric for metric in scores if metric.fold not in _LATEST]
    logged = [metric for metric in scores if metric.source is None]
    stored, given = metrics.SEGMENT_METRICS, conditions.STORED
    metric_keys, condition_names = list(metrics.BY_KEY), list(conditions.BY_NAME)
    return {
        "RESULT_COLUMNS": _columns(
            _RUN,
            "segments planned_segments",
            *metric_keys,
            _COSTS,
            _QUALITY,
            *condition_names,
            _RUN_DETAILS,
        ),
        "QUEUE_COLUMNS": _columns(
            _RUN, "attempts planned_segments", *condition_names, _RUN_DETAILS
        ),
        "SEGMENT_COLUMNS": _columns(
            "session run_id dataset model variant seed segment train_rows validation_rows epochs",
            *(metric.key for metric in stored),
            f"{_COSTS} train_net_joules infer_net_joules {_QUALITY}",
            "t_start t_end attempt retrained note",
        ),
        "SCORES_BY_NAME": ", ".join(_by_name(metric) for metric in stored),
        "LATEST_BY_NAME": ", ".join(_latest(metric) for metric in logged),
        "FOLDS_OVER_SEGMENTS": ", ".join(f'{_fold(m)} AS "{m.key}"' for m in folded),
        "RUN_SCORES": ", ".join(f'{_run_score(m)} AS "{m.key}"' for m in scores),
        "IS_SCORED": " OR ".join(f'"{m.key}" IS NOT NULL' for m in metrics.MAIN_SCORES),
        "GIVEN_CONDITIONS": ", ".join([*map(_given, given), _tags()]),
        "RESOLVED_CONDITIONS": ", ".join([*map(_resolved, given), "g.tags"]),
        "COMPARISON_KEY": _key(conditions.APART),
        "PART_COSTS": ", ".join(_part_cost(*pair) for pair in _PARTS),
        "PART_COSTS_OR_ZERO": ", ".join(_part_cost_or_zero(*pair) for pair in _PARTS),
        "TRAINING_PHASES": ", ".join(map(literal, TRAINING_PHASES)),
        "ALL_FLAGS": "list_reverse_sort(list_distinct(flatten(list(coalesce(energy_flags, [])))))",
        "ENERGY_NOTE": "nullif(array_to_string(energy_flags, ', '), '')",
        **{flag.name: flag.value for flag in Flag},
    }


def _columns(*groups: str) -> str:
    names = dict.fromkeys(" ".join(groups).split())
    return ", ".join(f'"{name}" AS "{name}"' for name in names)


def _by_name(metric: Metric, only: str = "true") -> str:
    value = f"max(value) FILTER (name = {literal(metric.key)} AND {only})"
    return f'{f"TRY_CAST({value} AS BIGINT)" if metric.integer else value} AS "{metric.key}"'


def _latest(metric: Metric) -> str:
    return _by_name(metric, "true" if metric.fold is Fold.LATEST else "pooled")


def _mean(value: str) -> str:
    """Add up in one order, so that equal runs have equal means to the last digit."""
    return f"list_avg(list_sort(list({value})))"


def _fold(metric: Metric) -> str:
    source = metric.source or metric
    if metric.fold is Fold.MEAN:
        return _mean(f'"{source.key}"')
    term = metrics.netscore_sql(source, f'"{source.key}"', "energy")
    terms = f'count("{source.key}")' if source.may_be_undefined else "count(*) FILTER (scored)"
    return f"CASE WHEN count({term}) = {terms} THEN {_mean(term)} END"


def _run_score(metric: Metric) -> str:
    latest, folded = f'l."{metric.key}"', f's."{metric.key}"'
    if metric.fold in _LATEST:
        return latest
    return f"coalesce({latest}, {folded})" if metric.stored else folded


def _given(condition: Condition) -> str:
    value = f"nullif(max(value) FILTER (name = {literal(condition.name)}), '')"
    return f'TRY_CAST({value} AS {_TYPES[condition.type]}) AS "{condition.name}"'


def _tags() -> str:
    prefix = conditions.TAG_PREFIX
    tag = f"substr(name, {len(prefix) + 1}) || '=' || value"
    return f"string_agg({tag}, ', ' ORDER BY name) FILTER (starts_with(name, '{prefix}')) AS tags"


def _resolved(condition: Condition) -> str:
    name = f'"{condition.name}"'
    if condition.default is None:
        return f"g.{name}"
    default = f"{literal(conditions.as_text(condition.default))}::{_TYPES[condition.type]}"
    return (
        f"coalesce(g.{name}, CASE WHEN {_IN_SCOPE[condition.scope]} THEN {default} END) AS {name}"
    )


def _key(parts: Iterable[Condition]) -> str:
    pairs = (f"'{part.name}=' || nullif(\"{part.name}\"::VARCHAR, '')" for part in parts)
    return f"concat_ws({literal(conditions.KEY_SEPARATOR)}, {', '.join(pairs)})"


def _part_cost(part: str, cost: str) -> str:
    """Select a sum that is unknown if any of its terms is."""
    return (
        f"CASE WHEN bool_and({cost} IS NOT NULL) FILTER ({part}s) "
        f"THEN sum({cost}) FILTER ({part}s) END AS {part}_{cost}"
    )


def _part_cost_or_zero(part: str, cost: str) -> str:
    zero = "no_seconds" if cost == "seconds" else "no_joules"
    return f"CASE WHEN c.{part}s THEN c.{part}_{cost} ELSE {zero} END AS {part}_{cost}"
