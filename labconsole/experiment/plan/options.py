"""A plan as flat options, under the names that plan files and the command line share."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from labconsole.data.options import DataOptions
from labconsole.experiment.plan.plan import Plan

DATA_OPTIONS = tuple(field.name for field in fields(DataOptions))
# The option's name, and its field of MeterSettings.
METER_OPTIONS = {"meter": "spec", "baud": "baud", "roles": "roles", "core_watts": "core_watts"}


def options_of(plan: Plan) -> dict[str, Any]:
    own = {field.name: getattr(plan, field.name) for field in fields(plan)}
    own["set"] = own.pop("settings")
    del own["data"]
    data = {name: getattr(plan.data, name) for name in DATA_OPTIONS}
    return own | data | {name: getattr(plan.meter, field) for name, field in METER_OPTIONS.items()}


def changed_options(plan: Plan) -> dict[str, Any]:
    defaults = options_of(Plan(()))
    return {name: value for name, value in options_of(plan).items() if value != defaults[name]}


def with_options(plan: Plan, options: Mapping[str, Any]) -> Plan:
    """The plan with these options in place of its own. `set` and `roles` add to what it has."""
    own = dict(options)
    data = {name: own.pop(name) for name in DATA_OPTIONS if name in own}
    if ("segment_size" in data) != ("segment_by" in data):
        data = {"segment_size": None, "segment_by": None} | data
    meter = {field: own.pop(name) for name, field in METER_OPTIONS.items() if name in own}
    meter["roles"] = plan.meter.roles | meter.get("roles", {})
    return replace(
        plan,
        data=replace(plan.data, **data),
        meter=replace(plan.meter, **meter),
        settings=plan.settings | own.pop("set", {}),
        **own,
    )
