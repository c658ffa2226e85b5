"""Opens a built-in or installed meter by its name."""

import logging
import pkgutil
from collections.abc import Callable

from labconsole.errors import LabError
from labconsole.power.identity import NO_METER, UNMEASURED_SUFFIX, kind_of, kind_of_spec
from labconsole.power.meter import Meter, MeterUnusable, Request
from labconsole.power.specs import installed_meters, without_secrets

_log = logging.getLogger(__name__)


def open_by_name(request: Request) -> Meter:
    spec = request.settings.spec
    kind = kind_of_spec(spec)
    try:
        opener: Callable[[Request], Meter] = pkgutil.resolve_name(
            kind.opener or installed_meters()[kind.name]
        )
        meter = opener(request)
        return meter if kind.opener else _checked_plug_in(meter, kind.name)
    except LabError:
        raise
    except Exception as error:
        _log.debug("The meter %s failed while opening", kind.name, exc_info=True)
        cause = repr(error).replace(request.argument, without_secrets(spec).partition(":")[2])
        raise MeterUnusable(
            f"The meter {kind.name} failed while opening, with {cause}",
            "Check its device and driver, or choose another meter",
        ) from error


def _checked_plug_in(meter: Meter, name: str) -> Meter:
    source = meter.source
    if not isinstance(source, str) or source.strip() in ("", NO_METER) or "," in source:
        meter.close()
        raise MeterUnusable(
            f"The meter {name} gives {source!r} as its source",
            "Make its `source` a name without commas",
        )
    if not getattr(meter, "measured", True) and kind_of(source).measured:
        meter.source += UNMEASURED_SUFFIX
    return meter
