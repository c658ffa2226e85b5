"""Asks a smart plug for JSON. It uses no proxy and reaches only the host that the user named.

A plug signs its own certificate, so HTTPS encrypts the traffic but does not identify the plug.
An impostor would get the password of a Tasmota or a first Shelly, and a digest of a later Shelly's.
"""

import json
import logging
import time
import warnings
from http import HTTPStatus
from http.client import RemoteDisconnected
from typing import Any
from urllib.parse import urlsplit

import requests
from urllib3.exceptions import InsecureRequestWarning

from labconsole.power.addresses import PASSWORD_VARIABLE, PlugAddress
from labconsole.power.meter import MeterUnusable
from labconsole.power.readings import monotonic_us

_TIMEOUT_SECONDS = 2.0
_BUSY_SECONDS = 2.0  # a Shelly whose nonces have run out refuses requests for this long
_ATTEMPTS = 4
_MOST_BYTES = 256_000
_CHECK_NETWORK = "Check its address, and that it is on this network"

logging.getLogger("urllib3").setLevel(logging.CRITICAL)  # it would log a Tasmota's password


class PlugClient:
    def __init__(self, kind: str, address: PlugAddress, hang_up_fix: str = _CHECK_NETWORK) -> None:
        """`hang_up_fix` is the advice for a plug that closes the connection without a reply."""
        self.name = f"{kind} at {address}"
        self.address = address
        self.session = requests.Session()
        self.session.trust_env = self.session.verify = False
        self.answered_us = 0  # the middle of the latest request, without any wait for a retry
        self._origin = address.origin
        self._hang_up_fix = hang_up_fix

    @property
    def encrypted(self) -> bool:
        return self._origin.startswith("https:")

    def get(self, path: str) -> dict[str, Any]:
        for attempts_left in reversed(range(_ATTEMPTS)):
            reply, body = self._request(path)
            if reply.status_code == HTTPStatus.TOO_MANY_REQUESTS and attempts_left:
                time.sleep(_BUSY_SECONDS)
            elif not (reply.is_redirect and self._switch_to_https(reply.headers["Location"])):
                break
        if reply.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise self.refused()
        if reply.status_code == HTTPStatus.TOO_MANY_REQUESTS:
            raise MeterUnusable(
                f"The {self.name} gets too many requests (HTTP status 429)",
                "Stop other programs that log in to it",
            )
        if reply.status_code != HTTPStatus.OK:
            raise self.unexpected(f"HTTP status {reply.status_code}")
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

    def _switch_to_https(self, location: str) -> bool:
        """Follows a redirect from HTTP to HTTPS on the same host. Only its port is used."""
        try:
            target = urlsplit(location)
            port = target.port or 443
        except ValueError:
            return False
        same_host = target.hostname == self.address.host.lower()
        if self.encrypted or target.scheme != "https" or not same_host:
            return False
        self._origin = self.address.with_https(port).origin
        return True

    def _request(self, path: str) -> tuple[requests.Response, bytes]:
        asked_us = monotonic_us()
        try:
            with (
                warnings.catch_warnings(action="ignore", category=InsecureRequestWarning),
                self.session.get(
                    self._origin + path,
                    timeout=_TIMEOUT_SECONDS,
                    allow_redirects=False,
                    stream=True,
                ) as reply,
            ):
                body = bytearray()
                for chunk in reply.iter_content(_MOST_BYTES):
                    body += chunk
                    if len(body) >= _MOST_BYTES:
                        break
        except (KeyError, TypeError):  # raised by requests for a Digest challenge that is malformed
            raise self.unexpected("an unknown kind of login") from None
        except (OSError, ValueError) as error:
            raise self._no_answer(error) from None
        self.answered_us = (asked_us + monotonic_us()) // 2
        return reply, bytes(body)

    def _no_answer(self, error: BaseException) -> MeterUnusable:
        """Names only the kind of the root cause, because the errors around it quote the request."""
        while cause := error.__cause__ or error.__context__:
            error = cause
        if isinstance(error, RemoteDisconnected):
            return MeterUnusable(f"The {self.name} hangs up without a reply", self._hang_up_fix)
        why = getattr(error, "strerror", None) or type(error).__name__
        return MeterUnusable(f"The {self.name} does not answer ({why})", _CHECK_NETWORK)
