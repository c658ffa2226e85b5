"""Checks a meter's spec, makes it safe to store, and works out one from a stored source."""

import pkgutil
import re

from labconsole.errors import LabError, suggest
from labconsole.power.addresses import plug_address
from labconsole.power.identity import (
    AUTO,
    BUILT_IN_SOURCES,
    METERS,
    NO_METER,
    UNMEASURED_SUFFIX,
    kind_of_spec,
)
from labconsole.text import printable

ENTRY_POINT_GROUP = "labconsole.meters"

_URL_LOGIN = re.compile(r"(?<=://).*@", re.DOTALL)
_BARE_LOGIN = re.compile(r"^[^/:]*:.*@", re.DOTALL)
_SECRET_VALUE = re.compile(r"(?i)((?:pass|pwd|secret|token|key|auth)\w*=)[^&,;]*")


def installed_meters() -> dict[str, str]:
    """Returns other packages' meters, by name. They cannot replace a built-in one."""
    from importlib.metadata import entry_points

    entries = entry_points(group=ENTRY_POINT_GROUP)
    return {entry.name: entry.value for entry in entries if entry.name not in METERS}


def meter_names() -> list[str]:
    """Returns every name that `--meter` takes here, without importing any meter."""
    return [*METERS, *installed_meters()]


def check_spec(spec: str) -> None:
    """Raises a LabError unless the spec is well formed. It opens nothing."""
    name, colon, argument = spec.partition(":")
    if name not in METERS and name not in installed_meters():
        if spec.startswith("/"):
            raise LabError(f"{spec!r} is a port, not a meter. Write {'pmd:' + spec!r}.")
        shown = name.rpartition("@")[2]
        raise LabError(f"There is no meter named {shown!r}. {suggest(name, meter_names())}")
    kind = kind_of_spec(spec)
    if kind.remote and not argument:
        raise LabError(f"The meter {name} needs its address. Write {kind.usage}.")
    if kind.remote:
        plug_address(spec)
    if colon and (name == AUTO or not kind.argument):
        raise LabError(f"The meter {name} takes nothing after a colon. Write {name} alone.")
    if colon and not argument:
        raise LabError(f"{spec!r} has nothing after its colon. Write {kind.usage}.")


def check_second(first: str, second: str) -> None:
    """Raises a LabError unless `second` can be recorded beside `first`."""
    check_spec(second)
    if second == AUTO:
        raise LabError("--also does not choose by itself. Name a meter, such as rapl or estimate.")
    if not kind_of_spec(first).has_readings:
        raise LabError("--also needs a first meter beside it. Give this one with --meter.")
    if without_secrets(first) == without_secrets(second):
        raise LabError("--also names the same meter as --meter. Name another, or leave it out.")


def without_secrets(spec: str) -> str:
    """Removes any login and any value of a secret-looking key, so the spec can be stored."""
    name, colon, argument = spec.partition(":")
    if kind_of_spec(spec).remote:
        argument = argument.rpartition("@")[2].partition("?")[0]
    else:
        argument, urls = _URL_LOGIN.subn("", argument)
        argument = argument if urls else _BARE_LOGIN.sub("", argument)
        argument = _SECRET_VALUE.sub(r"\1", argument)
    return name + colon + argument


def spec_to_resume(source: str | None, planned: str) -> str:
    """Returns the meter for the rest of a session that was last recorded from `source`.

    Both texts come from the file, which may be a stranger's, so the result never has a port or
    an address. Raises a LabError if the user has to name the meter again.
    """
    name = planned.partition(":")[0]
    if source:
        name = _name_of_source(source, name)
    kind = kind_of_spec(name)
    if kind.resumes_with_argument and planned.startswith(f"{name}:"):
        return planned
    if kind.remote:
        raise LabError(
            f"The session was recorded from a {name} plug, and an address in a session is never "
            f"contacted. Give it again, with --meter {kind.usage}."
        )
    return name


def _name_of_source(source: str, planned: str) -> str:
    plug_ins = installed_meters() if source != NO_METER else {}
    plain = source.removesuffix(UNMEASURED_SUFFIX)
    declared = _declared_source(plug_ins[planned]) if planned in plug_ins else None
    if declared == plain:
        return planned
    if source in BUILT_IN_SOURCES:
        return BUILT_IN_SOURCES[source].name
    if plain in plug_ins:
        return plain
    for name, target in plug_ins.items():
        if _declared_source(target) == plain:
            return name
    if planned in plug_ins and declared is None:  # it sets its source only when it is opened
        return planned
    raise LabError(
        f"The session was recorded from {printable(source)!r}, which no meter here gives. "
        "Install its plug-in, or name a meter with --meter."
    )


def _declared_source(target: str) -> object:
    try:
        return getattr(pkgutil.resolve_name(target), "source", None)
    except Exception:  # a broken plug-in is reported when somebody asks for it
        return None
