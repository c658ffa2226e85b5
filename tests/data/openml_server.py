"""A loopback server that answers as OpenML does."""

import hashlib
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

API = "/api/v1/xml"
_NAMESPACE = 'xmlns:oml="http://openml.org/openml"'
_ADDRESS = re.compile(rb"(<oml:(?:url|parquet_url|data_splits_url)>)https?://[^/<]+")

ARFF = (
    "@relation trees\n@attribute id numeric\n@attribute kind {ash,elm,NA,unused}\n"
    "@attribute height numeric\n@attribute soil {1,2,3}\n@attribute note string\n@data\n"
    + "".join(
        f"{row},{('ash', 'elm', 'NA')[row % 3]},{row * 37 % 41 / 4},{row * 7 % 5 % 3 + 1},n{row}\n"
        for row in range(90)
    )
)


def error_reply(code, message):
    fields = f"<oml:code>{code}</oml:code><oml:message>{message}</oml:message>"
    return 412, f"<oml:error {_NAMESPACE}>{fields}</oml:error>".encode()


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.replies = {}
        self.requests = []
        self.silent = False
        self.stalled = set()  # paths that get no reply
        self.closing = threading.Event()

    def add(self, path, body):
        """Addresses in the reply are turned to this server, so the client never leaves it."""
        self.replies[path] = 200, _ADDRESS.sub(rb"\1" + self.address.encode(), body)

    def add_task(
        self, task, arff=ARFF, *, regression=False, target="kind", form="ARFF", encoding="utf-8"
    ):
        kind, kind_name = (2, "Regression") if regression else (1, "Classification")
        self.add(
            f"{API}/task/{task}",
            f"""<oml:task {_NAMESPACE}><oml:task_id>{task}</oml:task_id>
            <oml:task_type_id>{kind}</oml:task_type_id>
            <oml:task_type>Supervised {kind_name}</oml:task_type>
            <oml:input name="source_data"><oml:data_set><oml:data_set_id>{task}</oml:data_set_id>
              <oml:target_feature>{target}</oml:target_feature></oml:data_set></oml:input>
            <oml:input name="estimation_procedure"><oml:estimation_procedure><oml:id>1</oml:id>
              <oml:type>holdout</oml:type>
              <oml:data_splits_url>{self.address}/splits</oml:data_splits_url>
              <oml:parameter name="number_repeats">1</oml:parameter>
              <oml:parameter name="number_folds">1</oml:parameter>
            </oml:estimation_procedure></oml:input></oml:task>""".encode(),
        )
        self.add(
            f"{API}/data/{task}",
            f"""<oml:data_set_description {_NAMESPACE}><oml:id>{task}</oml:id>
            <oml:name>trees</oml:name><oml:version>1</oml:version><oml:format>{form}</oml:format>
            <oml:description>Synthetic</oml:description><oml:licence>Public</oml:licence>
            <oml:url>{self.address}/download/{task}</oml:url>
            <oml:parquet_url>{self.address}/datasets/{task}/data.pq</oml:parquet_url>
            <oml:row_id_attribute>id</oml:row_id_attribute>
            <oml:ignore_attribute>note</oml:ignore_attribute>
            <oml:md5_checksum>{hashlib.md5(arff.encode(encoding)).hexdigest()}</oml:md5_checksum>
            </oml:data_set_description>""".encode(),
        )
        features = "".join(
            f"""<oml:feature><oml:index>{place}</oml:index><oml:name>{name}</oml:name>
            <oml:data_type>{"nominal" if values else "numeric"}</oml:data_type>
            {"".join(f"<oml:nominal_value>{each}</oml:nominal_value>" for each in values)}
            </oml:feature>"""
            for place, (name, kind) in enumerate(re.findall(r"@attribute (\S+) (.*)", arff))
            for values in [kind[1:-1].split(",") if kind.startswith("{") else []]
        )
        listing = f"<oml:data_features {_NAMESPACE}>{features}</oml:data_features>"
        self.add(f"{API}/data/features/{task}", listing.encode())
        self.add(f"/download/{task}", arff.encode(encoding))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.server.silent or self.path in self.server.stalled:
            self.server.closing.wait()
            return
        missing = error_reply(151, "Unknown task") if "/task/" in self.path else (404, b"None")
        status, body = self.server.replies.get(self.path.partition("?")[0], missing)
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serve(monkeypatch):
    """Runs a server and points OPENML_SERVER at it."""
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OPENML_SERVER", server.address)
        monkeypatch.setattr("labconsole.data.sources.openml_client.ATTEMPTS", 1)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
