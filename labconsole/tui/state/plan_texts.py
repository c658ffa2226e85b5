"""A plan's options to text and back, for the options dialog and the remembered choices."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from labconsole.errors import LabError, suggest
from labconsole.experiment.plan.plan import Plan
from labconsole.tui.state.plan_fields import AUTO, FIELDS, Field


def to_texts(plan: Plan) -> dict[str, str]:
    meter, _, port = plan.meter.spec.partition(":")
    texts = {"meter.spec": meter, "port": port}
    for name in FIELDS.keys() - texts.keys():
        value = _value(plan, name)
        texts[name] = AUTO if value is None and FIELDS[name].choices else _text(value)
    return {name: texts[name] for name in FIELDS}


def from_texts(plan: Plan, texts: Mapping[str, str]) -> Plan:
    """`plan` with every option read from its text."""
    defaults = Plan(datasets=())
    parts: dict[str, dict[str, Any]] = {"": {}, "data": {}, "meter": {}}
    for name, field in FIELDS.items():
        if name != "port":
            part, _, attribute = name.rpartition(".")
            parts[part][attribute] = _parsed(field, texts.get(name, ""), _value(defaults, name))
    if parts["meter"]["spec"] == "pmd" and texts.get("port", "").strip():
        parts["meter"]["spec"] += f":{texts['port'].strip()}"
    data, meter = replace(plan.data, **parts["data"]), replace(plan.meter, **parts["meter"])
    return replace(plan, **parts[""], data=data, meter=meter)


def _parsed(field: Field, text: str, default: object) -> object:
    if not text or (field.choices and text == AUTO and default is None):
        return default
    try:
        if field.choices and text not in field.choices:
            raise LabError(suggest(text, field.choices))
        return field.parse(text)
    except LabError as error:
        raise LabError(f"{field.label} cannot be {text!r}. {error}") from error


def _value(plan: Plan, name: str) -> object:
    part, _, attribute = name.rpartition(".")
    return getattr(getattr(plan, part) if part else plan, attribute)


def _text(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return repr(value).removesuffix(".0")
        case dict():
            return _text(tuple(f"{name}={role}" for name, role in value.items()))
        case tuple():
            return ",".join(map(_quoted, map(str, value)))
    return str(value)


def _quoted(name: str) -> str:
    if "," in name or '"' in name or name != name.strip():
        return '"' + name.replace('"', '""') + '"'
    return name
