"""`shelly:HOST`: a Shelly plug, relay or energy meter of any generation."""

from typing import Any

from requests.auth import HTTPBasicAuth, HTTPDigestAuth

from labconsole.power.addresses import plug_address
from labconsole.power.meter import Request
from labconsole.power.meters.plug import Plug
from labconsole.power.meters.plug_client import PlugClient

# From generation 2 on, by the kind of component.
_POWER_KEYS = {"switch": "apower", "pm1": "apower", "em1": "act_power", "em": "total_act_power"}
_NO_SENSOR = "SHSW-1"  # the first Shelly 1 reports whatever wattage its owner typed in


class Shelly(Plug):
    source = "shelly"

    def __init__(self, request: Request) -> None:
        client = PlugClient("Shelly", plug_address(request.settings.spec))
        device = client.get("/shelly")
        if device.get("type") == _NO_SENSOR:
            raise client.unexpected("the name of a model that has no power sensor")
        self._first_generation = device.get("gen", 1) == 1
        user, password = client.address.user, client.address.password
        if password and self._first_generation:
            client.session.auth = HTTPBasicAuth(user.encode(), password.encode())
        elif password:
            client.session.auth = HTTPDigestAuth(user, password)
        super().__init__(client)

    def watts_by_outlet(self) -> dict[str, object]:
        if self._first_generation:
            return _meters(self._client.get("/status"))
        return _components(self._client.get("/rpc/Shelly.GetStatus"))


def _meters(status: dict[str, Any]) -> dict[str, object]:
    meters = status.get("emeters") or status.get("meters")
    return {
        f"meter{index}": meter["power"] if meter.get("is_valid", True) else None
        for index, meter in enumerate(meters if isinstance(meters, list) else ())
        if isinstance(meter, dict) and "power" in meter
    }


def _components(status: dict[str, Any]) -> dict[str, object]:
    watts = {}
    for name, component in status.items():
        kind, _, number = name.partition(":")
        key = _POWER_KEYS.get(kind)
        if number.isdecimal() and isinstance(component, dict) and key in component:
            watts[f"{kind}-{number}"] = component[key]
    return watts
