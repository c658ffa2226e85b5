"""Downloads one task. Run as a process, it reports in lines of JSON.

The `openml` package finds the task's data set. It logs to the screen, keeps its settings in globals
and sets no timeouts; in a process of its own none of that reaches the console, and a download can
be stopped at once. The data file is fetched here, since the package would show no progress, and
would take a file that is not UTF-8 for a damaged one.
"""

import hashlib
import json
import re
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

ATTEMPTS = 3  # with pauses of 1 s and then 2 s between them
_REPORT_EVERY_SECONDS = 0.1
_CHUNK_BYTES = 1 << 16
_OUTAGES = (500, 502, 503, 504)
_DATABASE_BUSY = 107

Report = Callable[[dict[str, Any]], None]


class _Refusal(Exception):
    pass


class _BadStatus(Exception):
    pass


class _BadChecksum(Exception):
    pass


def download(
    task_id: int, server: str, folder: str, timeout: float, most_bytes: int, report: Report
) -> dict[str, Any]:
    """The task's facts and the path of its data file in `folder`, or else an "error"."""
    import openml
    import requests

    if openml.config.server != server:
        openml.config.apikey = ""  # it belongs to the server in the user's openml settings
    openml.config.server = server
    openml.config.set_root_cache_directory(folder)
    openml.config.set_retry_policy("human", ATTEMPTS)
    try:
        task, dataset = _within(timeout + sum(range(ATTEMPTS)), lambda: _look_up(task_id))
        file = _Fetcher(Path(folder), timeout, most_bytes, report).data_file(dataset)
    except Exception as error:  # it has no one base class, and passes on its parsers' errors
        unreachable = isinstance(error, requests.RequestException | TimeoutError)
        return {
            "error": _explain(error, task_id, server, timeout),
            "unreachable": unreachable or _status(error) in _OUTAGES,
        }
    row_id = [dataset.row_id_attribute] if dataset.row_id_attribute else []
    return {
        "name": dataset.name,
        "target": task.target_name,
        "task": "regression" if isinstance(task, openml.tasks.OpenMLRegressionTask) else None,
        "ignored": [*row_id, *(dataset.ignore_attribute or [])],
        "nominal": [each.name for each in dataset.features.values() if each.data_type == "nominal"],
        "file": str(file),
    }


def _look_up(task_id: int) -> tuple[Any, Any]:
    import openml

    task = openml.tasks.get_task(task_id)
    if not isinstance(
        task, openml.tasks.OpenMLClassificationTask | openml.tasks.OpenMLRegressionTask
    ):
        raise _Refusal(
            f"Task {task_id} is {task.task_type.lower()}, which labconsole does not do. "
            "Choose a supervised classification or regression task."
        )
    return task, openml.datasets.get_dataset(task.dataset_id, download_features_meta_data=True)


def _within(seconds: float, call: Callable[[], Any]) -> Any:
    """Raises `TimeoutError` if it takes longer. The call is left to end with the process."""
    result: Future[Any] = Future()

    def run() -> None:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result.result(seconds)


@dataclass(frozen=True)
class _Fetcher:
    folder: Path
    timeout: float
    most_bytes: int
    report: Report

    def data_file(self, dataset: Any) -> Path:
        """The ARFF file, which has a checksum, or else the Parquet file."""
        import openml

        key = {"api_key": openml.config.apikey} if openml.config.apikey else {}
        try:
            return self._retrying(dataset.url, key, "data.arff", dataset.md5_checksum)
        except (_BadStatus, _BadChecksum, _Refusal):
            # The package has no public name for this address.
            if address := getattr(dataset, "_parquet_url", None):
                with suppress(_BadStatus):
                    return self._retrying(address, {}, "data.parquet", None)
            raise

    def _retrying(self, address: str, query: dict[str, str], name: str, md5: str | None) -> Path:
        import requests

        for pause in range(1, ATTEMPTS):
            try:
                return self._fetch(address, query, name, md5)
            except (requests.RequestException, _BadChecksum, _BadStatus) as error:
                if isinstance(error, _BadStatus) and _status(error) not in _OUTAGES:
                    raise
            time.sleep(pause)
        return self._fetch(address, query, name, md5)

    def _fetch(self, address: str, query: dict[str, str], name: str, md5: str | None) -> Path:
        import requests

        path, digest = self.folder / name, hashlib.md5(usedforsecurity=False)
        reply = requests.get(address, query, stream=True, timeout=self.timeout)
        with reply, path.open("wb") as file:
            if reply.status_code != requests.codes.ok:
                raise _BadStatus(f"Status code: {reply.status_code}")
            length = reply.headers.get("Content-Length", "")
            total, reported = int(length) if length.isdecimal() else 0, 0.0
            for chunk in reply.iter_content(_CHUNK_BYTES):
                file.write(chunk)
                digest.update(chunk)
                if max(file.tell(), total) > self.most_bytes:
                    raise _Refusal(
                        f"The download is over the limit of {self.most_bytes / 1e9:g} GB. "
                        "Get it from OpenML as Parquet, and give that file."
                    )
                if time.monotonic() - reported > _REPORT_EVERY_SECONDS:
                    reported = time.monotonic()
                    share = min(1.0, reply.raw.tell() / total) if total else None
                    self.report({"bytes": file.tell(), "share": share})
        if md5 and digest.hexdigest() != md5:
            raise _BadChecksum
        return path


def _status(error: Exception) -> int | None:
    """The HTTP status, which the package gives only in its message."""
    found = re.search(r"Status code: (\d{3})", str(error))
    return int(found[1]) if found else None


def _explain(error: Exception, task_id: int, server: str, timeout: float) -> str:
    """The errors of `requests` quote addresses with the API key in them, so are not repeated."""
    import requests
    from openml import exceptions

    host = server.split("/")[2].rpartition("@")[2]
    later = "Try again later."
    if isinstance(error, _Refusal):
        return str(error)
    if isinstance(error, requests.Timeout | TimeoutError) or "timed out" in str(error):
        return (
            f"OpenML at {host} timed out: it was silent for {timeout:g} s. "
            "Try again later, or allow more seconds with OPENML_TIMEOUT."
        )
    if isinstance(error, requests.RequestException):
        return (
            f"It is not cached, and OpenML at {host} cannot be reached or broke off. Check the "
            "network and OPENML_SERVER; labconsole datasets --fetch caches tasks for offline use."
        )
    if (status := _status(error)) in _OUTAGES:
        return f"OpenML at {host} is down or overloaded (HTTP status {status}). {later}"
    if isinstance(error, _BadStatus):
        return (
            f"OpenML has the task, but gives no data file for it (HTTP status {status}). "
            "Try again later, or download the data by hand and give its path."
        )
    if isinstance(error, _BadChecksum):
        return f"The download from {host} does not match its checksum. {later}"
    if isinstance(
        error, exceptions.OpenMLPrivateDatasetError | exceptions.OpenMLNotAuthorizedError
    ):
        return "Its data is private. Put your API key in the openml package's settings."
    if isinstance(error, exceptions.OpenMLServerException):
        said = error.message.removesuffix(" - None")[:200]
        if "/task/" in (error.url or "") and error.code != _DATABASE_BUSY:
            return (
                f"OpenML has no task {task_id} ({said}). "
                "Check the number: it must be a task's, not a data set's."
            )
        return f"OpenML refused with error {error.code} ({said}). {later}"
    if isinstance(error, NotImplementedError):
        return (
            f"The openml package cannot read task {task_id}. "
            "Choose a classification or regression task."
        )
    if isinstance(error, exceptions.OpenMLServerError | ExpatError | KeyError | TypeError):
        return f"{host} did not answer as OpenML does. Check OPENML_SERVER, or try again later."
    if isinstance(error, OSError):
        return (
            f"Cannot write to the cache: {error.strerror}. Set OPENML_CACHE_DIR to another folder."
        )
    return f"The openml package cannot read this task ({type(error).__name__}). Choose another."


def _main() -> None:
    lines = sys.stdout

    def report(news: dict[str, Any]) -> None:
        print(json.dumps(news), file=lines, flush=True)

    with redirect_stdout(sys.stderr):
        report(download(**json.loads(sys.argv[1]), report=report))


if __name__ == "__main__":
    _main()
