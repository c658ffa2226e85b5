"""Parses the address of a smart plug: `[https://][[USER:]PASSWORD@]HOST[:PORT]`."""

import os
import re
from dataclasses import dataclass, field, replace

from labconsole.errors import LabError

PASSWORD_VARIABLE = "LABCONSOLE_PLUG_PASSWORD"

_USUAL_USER = "admin"
_USUAL_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(
    r"(?:\[(?P<v6>[0-9A-Fa-f:.]+)\]|(?P<name>[\w.-]+))(?::(?P<port>\d{1,5}))?/?", re.ASCII
)


@dataclass(frozen=True)
class PlugAddress:
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port == _USUAL_PORTS[self.scheme] else f":{self.port}"
        return f"{self.scheme}://{host}{port}"

    def with_https(self, port: int) -> "PlugAddress":
        return replace(self, scheme="https", port=port)

    def __str__(self) -> str:
        return self.origin.removeprefix("http://")


def plug_address(spec: str) -> PlugAddress:
    """An address has no path or query, so a spec cannot carry a command to the plug."""
    name, _, argument = spec.partition(":")
    scheme = "https" if argument.startswith("https://") else "http"
    login, _, place = argument.removeprefix(f"{scheme}://").rpartition("@")
    match = _HOST.fullmatch(place)
    if not match or not 0 < int(match["port"] or 80) < 2**16:
        # The text is not repeated, as it may hold a password.
        raise LabError(
            f"What follows {name}: is not an address. Write a host name or an IP address, with a "
            f"port if need be and no path, as in {name}:192.0.2.7."
        )
    user, password = login.split(":", 1) if ":" in login else ("", login)
    return PlugAddress(
        scheme,
        match["v6"] or match["name"],
        int(match["port"] or _USUAL_PORTS[scheme]),
        user or _USUAL_USER,
        password or os.environ.get(PASSWORD_VARIABLE, ""),
    )
