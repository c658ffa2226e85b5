"""Downloads one OpenML task, and names the cause when that fails.

The `openml` package looks the task up. `requests` fetches the data file, because the package's
download has no timeout, size limit or progress, and rejects a file that is not UTF-8.
"""

import hashlib
import logging
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

import openml
import requests
from openml import exceptions
from requests.adapters import HTTPAdapter, Retry

from labconsole.data import limits
from labconsole.errors import LabError
from labconsole.progress import Progress
from labconsole.text import size

ATTEMPTS = 3
_POLL_SECONDS = 0.1
_OUTAGE_STATUSES = (429, 500, 502, 503, 504)
_BAD_KEY, _DATABASE_BUSY, _UNKNOWN_TASK = 103, 107, 151
_NO_FEATURES = (272, 274)  # it found none, or failed to process the data set
_LATER = "Try again later."

T = TypeVar("T")


class Unreachable(LabError):
    """The server is down, silent or refuses the user's key, so other tasks would fail too."""


class Client:
    """Works in a scratch folder, because the package deletes parts of its cache on a failure."""

    def __init__(
        self, server: str, folder: Path, timeout: float, doing: str, progress: Progress
    ) -> None:
        self._server, self._folder, self._timeout = server, folder, timeout
        self._host = server.split("/")[2].rpartition("@")[2]
        self._doing, self._progress = doing, progress
        self._status: tuple[str, float | None] = (doing, None)
        self._abandoned = False
        # A key belongs to the server in the user's openml settings.
        self._key = openml.config.apikey if openml.config.server == server else ""

    def look_up(self, task_id: int) -> tuple[Any, Any]:
        """Returns the package's task and its data set."""

        def ask() -> tuple[Any, Any]:
            task = openml.tasks.get_task(task_id)
            if not isinstance(
                task, openml.tasks.OpenMLClassificationTask | openml.tasks.OpenMLRegressionTask
            ):
                raise LabError(
                    f"Task {task_id} is {task.task_type.lower()}, which labconsole does not do. "
                    "Choose a supervised classification or regression task."
                )
            return task, openml.datasets.get_dataset(
                task.dataset_id, download_features_meta_data=True
            )

        pauses = sum(range(ATTEMPTS))  # the package waits 1 s, then 2 s, between its attempts
        with self._package_settings():
            try:
                return self._in_thread(ask, self._timeout + pauses)
            except LabError:
                raise
            except Exception as error:  # the package passes on its parsers' errors
                raise self._explain(error, task_id) from None

    def download(self, dataset: Any, file_format: str) -> Path:
        """Fetches the data set's "parquet" or "arff" file. Only the ARFF file has a checksum."""
        path = self._folder / f"data.{file_format}"
        is_arff = file_format == "arff"
        address = dataset.url if is_arff else dataset._parquet_url  # it has no public name
        query = {"api_key": self._key} if is_arff and self._key else {}
        try:
            md5 = self._in_thread(lambda: self._save(address, query, path), float("inf"))
        except requests.RequestException as error:
            raise self._outage(error) or LabError(
                "OpenML has the task, but gives no data file for it "
                f"(HTTP status {_http_status(error)}). "
                "Try again later, or download the data by hand and give its path."
            ) from None
        if is_arff and dataset.md5_checksum not in (None, md5):
            raise LabError(f"The download from {self._host} does not match its checksum. {_LATER}")
        return path

    @contextmanager
    def _package_settings(self) -> Iterator[None]:
        """The package keeps its settings in globals, and the user's program may use it too."""
        config, silencer = openml.config, logging.NullHandler()
        names = ("server", "apikey", "_root_cache_directory", "connection_n_retries")
        before = {name: getattr(config, name) for name in (*names, "retry_policy")}
        config.server, config.apikey = self._server, self._key
        config.set_root_cache_directory(self._folder)
        config.set_retry_policy("human", ATTEMPTS)
        logging.root.addHandler(silencer)  # without a handler, the package logs to the screen
        try:
            yield
        finally:
            if not self._abandoned:  # a look-up that still runs must not turn to another server
                vars(config).update(before)
                logging.root.removeHandler(silencer)

    def _in_thread(self, call: Callable[[], T], seconds: float) -> T:
        """Waits for the call and reports progress. A cancel or a timeout abandons the thread."""
        result: Future[T] = Future()

        def run() -> None:
            try:
                result.set_result(call())
            except Exception as error:
                result.set_exception(error)

        self._progress(*self._status)
        deadline = monotonic() + seconds
        threading.Thread(target=run, name="openml", daemon=True).start()
        try:
            while not wait([result], _POLL_SECONDS).done and monotonic() < deadline:
                self._progress(*self._status)  # raises to cancel
            return result.result(0)
        finally:
            self._abandoned = not result.done()

    def _save(self, address: str, query: dict[str, str], path: Path) -> str:
        """Returns the file's MD5."""
        retry = Retry(
            ATTEMPTS - 1,
            read=False,
            status_forcelist=_OUTAGE_STATUSES,
            backoff_factor=1,
            raise_on_status=False,
            respect_retry_after_header=False,
        )
        digest = hashlib.md5(usedforsecurity=False)
        with requests.Session() as session, path.open("wb") as file:
            for scheme in ("http://", "https://"):
                session.mount(scheme, HTTPAdapter(max_retries=retry))
            reply = session.get(address, params=query, stream=True, timeout=self._timeout)
            reply.raise_for_status()
            length = reply.headers.get("Content-Length", "")
            total = int(length) if length.isdecimal() else 0
            for chunk in reply.iter_content(1 << 16):
                if self._abandoned:
                    break
                file.write(chunk)
                digest.update(chunk)
                if max(file.tell(), total) > (limit := limits.MAX_DOWNLOAD_BYTES):
                    raise LabError(
                        f"The download is over the limit of {limit / 1e9:g} GB. "
                        "Get it from OpenML as Parquet, and give that file."
                    )
                share = min(1.0, reply.raw.tell() / total) if total else None
                self._status = f"{self._doing}, {size(file.tell())}", share
        return digest.hexdigest()

    def _outage(self, error: Exception) -> Unreachable | None:
        """The errors of `requests` quote addresses that hold the API key, so none is repeated."""
        server = f"OpenML at {self._host}"
        if (status := _http_status(error)) in _OUTAGE_STATUSES:
            state = "limits how often it may be asked" if status == 429 else "is down or overloaded"
            return Unreachable(f"{server} {state} (HTTP status {status}). {_LATER}")
        if isinstance(error, requests.HTTPError):
            return None
        if isinstance(error, requests.Timeout | TimeoutError) or "timed out" in str(error):
            return Unreachable(
                f"{server} timed out: it was silent for {self._timeout:g} s. "
                "Try again later, or allow more seconds with OPENML_TIMEOUT."
            )
        if isinstance(error, requests.RequestException):
            return Unreachable(
                f"It is not cached, and {server} cannot be reached or broke off. Check the "
                "network and OPENML_SERVER; labconsole datasets --fetch caches tasks "
                "for offline use."
            )
        return None

    def _explain(self, error: Exception, task_id: int) -> Exception:
        if isinstance(
            error, exceptions.OpenMLPrivateDatasetError | exceptions.OpenMLNotAuthorizedError
        ):
            return LabError("Its data is private. Put your API key in openml's settings.")
        if isinstance(error, exceptions.OpenMLServerException):
            reason = f"error {error.code}: {error.message.removesuffix(' - None')[:200]}"
            if error.code == _BAD_KEY:
                return Unreachable(
                    f"OpenML rejects your API key ({reason}). "
                    f"Correct or delete it in {openml.config.determine_config_file_path()}."
                )
            if error.code == _UNKNOWN_TASK:
                return LabError(
                    f"OpenML has no task {task_id} ({reason}). "
                    "Check the number: it must be a task's, not a data set's."
                )
            if error.code in _NO_FEATURES:
                return LabError(
                    f"OpenML could not list the columns of the task's data set ({reason}). "
                    "Choose another task, or download the data by hand and give its path."
                )
            if error.code == _DATABASE_BUSY:
                return Unreachable(f"OpenML's database is overloaded ({reason}). {_LATER}")
            return self._outage(error) or LabError(f"OpenML refused ({reason}). {_LATER}")
        if outage := self._outage(error):
            return outage
        if isinstance(error, OSError):
            return error
        if isinstance(error, NotImplementedError | ValueError):
            return LabError(
                f"The openml package cannot read task {task_id}. "
                "Choose another classification or regression task."
            )
        return LabError(
            f"{self._host} did not answer as OpenML does. Check OPENML_SERVER, or try again later."
        )


def _http_status(error: Exception) -> int | None:
    """The package's errors omit the status, so it is read from the frame that had the reply."""
    replies = [getattr(error, "response", None)]
    replies += (
        frame.f_locals.get("response") for frame, _ in traceback.walk_tb(error.__traceback__)
    )
    return next((r.status_code for r in replies if isinstance(r, requests.Response)), None)
