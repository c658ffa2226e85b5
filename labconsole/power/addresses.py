"""The address of a smart plug, as it follows a meter's name: `[[USER:]PASSWORD@]HOST[:PORT]`."""

import os
import re
from dataclasses import dataclass, field

from labconsole.errors import LabError

PASSWORD_VARIABLE = "LABCONSOLE_PLUG_PASSWORD"

_USUAL_USER = "admin"
_HOST = re.compile(
    r"(?:\[(?P<v6>[0-9A-Fa-f:.]+)\]|(?P<name>[\w.-]+))(?::(?P<port>\d{1,5}))?/?", re.ASCII
)


@dataclass(frozen=True)
class PlugAddress:
    host: str
    port: int
    user: str
    password: str = field(repr=False)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == 80 else f"{host}:{self.port}"


def plug_address(spec: str) -> PlugAddress:
    """Takes no path and no query, so that a spec cannot carry a command to the plug."""
    name, _, argument = spec.partition(":")
    login, _, place = argument.removeprefix("http://").rpartition("@")
    found = _HOST.fullmatch(place)
    if not found or not 0 < int(found["port"] or 80) < 2**16:
        # The text is not repeated, as it may hold a password.
        raise LabError(
            f"What follows {name}: is not an address. Write a host name or an IP address, with a "
            f"port if need be and no path, as in {name}:192.0.2.7."
        )
    user, password = login.split(":", 1) if ":" in login else ("", login)
    return PlugAddress(
        found["v6"] or found["name"],
        int(found["port"] or 80),
        user or _USUAL_USER,
        password or os.environ.get(PASSWORD_VARIABLE, ""),
    )
