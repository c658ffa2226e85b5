"""Smart plugs on loopback. Each notes what it is asked, and answers only with its status."""

import base64
import hashlib
import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        plug = self.server.plug
        plug.asked.append(self.path)
        if plug.hangs_up:
            return
        if plug.busy_requests:
            plug.busy_requests -= 1
            reply = 429, {}, b""
        else:
            reply = plug.broken or plug.answer(self.path, self.headers["Authorization"])
        status, headers, body = reply
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


class FakePlug:
    hangs_up = False  # as a Tasmota with SetOption128 0 does
    busy_requests = 0  # this many get 429, as from a Shelly whose nonces have run out

    def __init__(self, watts=120.5, password=None, certificate=None):
        self.watts, self.password = watts, password
        self.asked = []
        self.broken = None  # the answer to every request, while it is set
        self._server = HTTPServer(("127.0.0.1", 0), _Handler)
        self._server.plug = self
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.spec = f"{self.kind}:{self.address}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()


class FirstShelly(FakePlug):
    kind = "shelly"
    status_requests = frozenset({"/shelly", "/status"})

    def answer(self, path, authorisation):
        if path == "/shelly":
            return 200, {}, {"type": "SHPLG-S", "auth": bool(self.password), "num_meters": 1}
        login = base64.b64encode(f"admin:{self.password}".encode()).decode()
        if self.password and authorisation != f"Basic {login}":
            return 401, {"WWW-Authenticate": 'Basic realm="shellyplug-s"'}, b"401 Unauthorized"
        meter = {"power": self.watts or 0, "is_valid": self.watts is not None, "total": 4392}
        return (200, {}, {"meters": [meter]}) if path == "/status" else (404, {}, b"")


class LaterShelly(FakePlug):
    kind = "shelly"
    status_requests = frozenset({"/shelly", "/rpc/Shelly.GetStatus"})
    others = ()  # further components
    nonces = 0
    reuses_nonces = True  # as from firmware 2.0

    def answer(self, path, authorisation):
        if path == "/shelly":
            return 200, {}, {"gen": 3, "model": "S3PL-00112EU", "auth_en": bool(self.password)}
        if self.password and not self._proves(path, authorisation or ""):
            self.nonces += 1
            challenge = f'Digest qop="auth", realm="plug", nonce="{self.nonces}", algorithm=SHA-256'
            return 401, {"WWW-Authenticate": challenge}, b""
        switch = {"id": 0, "output": True, "apower": self.watts, "aenergy": {"total": 11.2}}
        status = {"sys": {}, "input:0": {"id": 0}, "switch:0": switch, **dict(self.others)}
        return (200, {}, status) if path == "/rpc/Shelly.GetStatus" else (404, {}, b"")

    def _proves(self, path, authorisation):
        def sha(text):
            return hashlib.sha256(text.encode()).hexdigest()

        given = dict(re.findall(r'(\w+)="?([^",]*)', authorisation))
        if not given or (int(given["nc"], 16) > 1 and not self.reuses_nonces):
            return False
        secret, request = sha(f"admin:plug:{self.password}"), sha(f"GET:{path}")
        proof = sha(f"{secret}:{self.nonces}:{given['nc']}:{given['cnonce']}:auth:{request}")
        return given["response"] == proof


class Tasmota(FakePlug):
    kind = "tasmota"
    status_requests = frozenset({"/cm?cmnd=Status%2010"})

    def answer(self, path, authorisation):
        query = parse_qs(urlsplit(path).query)
        login = query.get("user"), query.get("password")
        if self.password and login != (["admin"], [self.password]):
            return 401, {}, {"WARNING": "Need user=<username>&password=<password>"}
        if query["cmnd"] != ["Status 10"]:
            return 200, {}, {"Command": "Unknown"}
        return 200, {}, {"StatusSNS": {"ENERGY": {"Total": 3.1, "Power": self.watts}}}
