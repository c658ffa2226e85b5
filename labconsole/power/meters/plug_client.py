"""Asks a smart plug for JSON. It follows no redirect and uses no proxy, so it reaches one host."""

import base64
import hashlib
import http.client
import json
import secrets
from contextlib import closing
from typing import Any
from urllib.request import parse_http_list, parse_keqv_list

from labconsole.power.addresses import PASSWORD_VARIABLE, PlugAddress
from labconsole.power.meter import MeterUnusable

_TIMEOUT_SECONDS = 2.0
_MOST_BYTES = 256_000


class PlugClient:
    def __init__(self, kind: str, address: PlugAddress) -> None:
        self.name = f"{kind} at {address}"
        self.address = address
        self._challenge = ""  # the plug's latest WWW-Authenticate
        self._uses = 0

    def get(self, path: str) -> dict[str, Any]:
        status, challenge, body = self._request(path)
        if status == 401 and challenge and self.address.password:
            self._challenge, self._uses = challenge, 0
            status, _, body = self._request(path)
        if status in (401, 403):
            raise self.refused()
        if status != 200:
            raise self.unexpected(f"HTTP status {status}")
        try:
            answer = json.loads(body)
        except (ValueError, RecursionError):
            answer = None
        if not isinstance(answer, dict):
            raise self.unexpected("something other than its status")
        return answer

    def refused(self) -> MeterUnusable:
        cause = "refused the password" if self.address.password else "needs a password"
        return MeterUnusable(f"The {self.name} {cause}", f"Put it in {PASSWORD_VARIABLE}")

    def unexpected(self, what: str) -> MeterUnusable:
        return MeterUnusable(
            f"The {self.name} answered with {what}",
            "Check the address, and that the device is of that kind and meters power",
        )

    def _request(self, path: str) -> tuple[int, str, bytes]:
        headers = {"Authorization": self._authorisation(path)} if self._challenge else {}
        host, port = self.address.host, self.address.port
        try:
            with closing(http.client.HTTPConnection(host, port, _TIMEOUT_SECONDS)) as connection:
                connection.request("GET", path, headers=headers)
                reply = connection.getresponse()
                challenge = reply.getheader("WWW-Authenticate", "")
                return reply.status, challenge, reply.read(_MOST_BYTES)
        except (OSError, ValueError, http.client.HTTPException) as error:
            # Only the kind of error is passed on, as its text may quote the request.
            why = getattr(error, "strerror", None) or type(error).__name__
            raise MeterUnusable(
                f"The {self.name} does not answer ({why})",
                "Check its address, and that it is on this network",
            ) from None

    def _authorisation(self, path: str) -> str:
        user, password = self.address.user, self.address.password
        scheme, _, details = self._challenge.partition(" ")
        if scheme.casefold() != "digest":
            return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
        # RFC 7616 with SHA-256, which urllib lacks before Python 3.14. A nonce serves until the
        # plug refuses it, since a plug keeps only a few.
        fields = parse_keqv_list([item for item in parse_http_list(details) if "=" in item[:-1]])
        realm, nonce = fields.get("realm", ""), fields.get("nonce", "")
        self._uses += 1
        count, ours = f"{self._uses:08x}", secrets.token_hex(8)
        proof = _hash(_hash(user, realm, password), nonce, count, ours, "auth", _hash("GET", path))
        return (
            f'Digest username="{user}", realm="{realm}", nonce="{nonce}", uri="{path}", '
            f'algorithm=SHA-256, qop=auth, nc={count}, cnonce="{ours}", response="{proof}"'
        )


def _hash(*parts: str) -> str:
    return hashlib.sha256(":".join(parts).encode()).hexdigest()
