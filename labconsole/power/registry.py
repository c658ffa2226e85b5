"""Finds a meter by name. Listing the meters imports none of them."""

import pkgutil
from collections.abc import Callable

from labconsole.errors import LabError, suggest
from labconsole.power.meter import Meter, MeterUnusable, Request
from labconsole.power.settings import METERS

ENTRY_POINT_GROUP = "labconsole.meters"

_BUILT_IN = {
    "pmd": "labconsole.power.meters.pmd:open_meter",
    "rapl": "labconsole.power.meters.rapl:open_meter",
    "nvml": "labconsole.power.meters.nvml:open_meter",
    "rapl+nvml": "labconsole.power.meters.rapl_nvml:open_meter",
    "emulated": "labconsole.power.meters.emulated:open_meter",
}


def installed_meters() -> dict[str, str]:
    """Other packages' meters, by name. They cannot take the place of a built-in one."""
    from importlib.metadata import entry_points

    found = entry_points(group=ENTRY_POINT_GROUP)
    return {entry.name: entry.value for entry in found if entry.name not in METERS}


def check_spec(spec: str) -> None:
    name, colon, argument = spec.partition(":")
    if name not in METERS and name not in installed_meters():
        if spec.startswith("/"):
            raise LabError(f"{spec!r} is a port, not a meter. Write {'pmd:' + spec!r}.")
        raise LabError(
            f"There is no meter named {name!r}. {suggest(name, [*METERS, *installed_meters()])}"
        )
    if colon and name in METERS and name != "pmd":
        raise LabError(f"The meter {name} takes nothing after a colon. Write {name} alone.")
    if colon and not argument:
        raise LabError(f"{spec!r} has nothing after its colon. Name a port, or write {name} alone.")


def open_by_name(request: Request) -> Meter:
    name = request.settings.spec.partition(":")[0]
    try:
        opener: Callable[[Request], Meter] = pkgutil.resolve_name(
            _BUILT_IN.get(name) or installed_meters()[name]
        )
        return opener(request)
    except LabError:
        raise
    except Exception as error:
        raise MeterUnusable(
            f"The meter {name} failed while opening, with {error!r}",
            "Check its device and driver, or choose another meter",
        ) from error
