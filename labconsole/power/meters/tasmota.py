"""`tasmota:HOST`: a plug with a power sensor that runs the Tasmota firmware."""

from urllib.parse import quote, urlencode

from labconsole.power.addresses import plug_address
from labconsole.power.meter import Request
from labconsole.power.meters.plug import Plug
from labconsole.power.meters.plug_client import PlugClient

_SENSOR_STATUS = "Status 10"  # the only command ever sent
_ENABLE_API = "Its HTTP API may be off: enter SetOption128 1 in its web console"


class Tasmota(Plug):
    source = "tasmota"

    def __init__(self, request: Request) -> None:
        address = plug_address(request.settings.spec)
        login = {"user": address.user, "password": address.password} if address.password else {}
        self._path = "/cm?" + urlencode({**login, "cmnd": _SENSOR_STATUS}, quote_via=quote)
        super().__init__(PlugClient("Tasmota", address, _ENABLE_API))

    def watts_by_outlet(self) -> dict[str, object]:
        status = self._client.get(self._path)
        if "password" in str(status.get("WARNING")):  # older firmware sends this with status 200
            raise self._client.refused()
        try:
            power = status["StatusSNS"]["ENERGY"]["Power"]
        except (KeyError, TypeError):
            return {}
        outlets = power if isinstance(power, list) else [power]
        return {f"outlet{number}": watts for number, watts in enumerate(outlets, start=1)}
