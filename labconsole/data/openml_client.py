"""Downloads one task with the `openml` package. Run as a process, it reports in lines of JSON.

The package logs to the screen, keeps its settings in globals and sets no timeouts. In a process of
its own none of that reaches the console, and a download can be stopped at once.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from typing import Any
from unittest.mock import patch
from xml.parsers.expat import ExpatError

ATTEMPTS = 3  # the package pauses for 1 s and then 2 s between them
_REPORT_EVERY_SECONDS = 0.1

Report = Callable[[dict[str, Any]], None]


class _Refusal(Exception):
    pass


def download(
    task_id: int, server: str, folder: str, timeout: float, most_bytes: int, report: Report
) -> dict[str, Any]:
    """The task's facts and the path of its ARFF file in `folder`, or else an "error"."""
    import openml
    import requests

    if openml.config.server != server:
        openml.config.apikey = ""  # it belongs to the server in the user's openml settings
    openml.config.server = server
    openml.config.set_root_cache_directory(folder)
    openml.config.set_retry_policy("human", ATTEMPTS)
    # Its Parquet download is over plain HTTP, with neither a checksum nor a timeout.
    only_arff = patch.dict("os.environ", OPENML_SKIP_PARQUET="true")
    try:
        with only_arff, patch("requests.Session", _session_class(timeout, most_bytes, report)):
            task = openml.tasks.get_task(task_id)
            if not isinstance(task, openml.tasks.OpenMLClassificationTask):
                raise _Refusal(
                    f"Task {task_id} is {task.task_type.lower()}, and labconsole classifies. "
                    "Choose a supervised classification task."
                )
            dataset = openml.datasets.get_dataset(task.dataset_id, download_data=True)
    except Exception as error:  # it has no one base class, and passes on its parsers' errors
        unreachable = isinstance(error, requests.RequestException)
        return {"error": _explain(error, task_id, server, timeout), "unreachable": unreachable}
    row_id = [dataset.row_id_attribute] if dataset.row_id_attribute else []
    return {
        "name": dataset.name,
        "target": task.target_name,
        "ignored": [*row_id, *(dataset.ignore_attribute or [])],
        "file": str(dataset.data_file),
    }


def _session_class(timeout: float, most_bytes: int, report: Report) -> type:
    import requests

    def counted(chunks: Iterator[bytes], reply: Any) -> Iterator[bytes]:
        length = reply.headers.get("Content-Length", "")
        total = int(length) if length.isdecimal() else 0
        received, reported = 0, 0.0
        for chunk in chunks:
            received += len(chunk)
            if max(received, total) > most_bytes:
                raise _Refusal(
                    f"The download is over the limit of {most_bytes / 1e9:g} GB. "
                    "Get it from OpenML as Parquet, and give that file."
                )
            if time.monotonic() - reported > _REPORT_EVERY_SECONDS:
                reported = time.monotonic()
                share = min(1.0, reply.raw.tell() / total) if total else None
                report({"bytes": received, "share": share})
            yield chunk

    class Session(requests.Session):
        def get(self, url: Any, *_: Any, **options: Any) -> Any:
            reply: Any = super().get(url, stream=True, timeout=timeout, **options)
            reply.encoding = "utf-8"  # what the checksum is of, and quicker than guessing
            chunks = reply.iter_content(1 << 16)
            reply.iter_content = lambda *_: counted(chunks, reply)
            return reply

    return Session


def _explain(error: Exception, task_id: int, server: str, timeout: float) -> str:
    """The errors of `requests` quote addresses with the API key in them, so are not repeated."""
    import requests
    from openml import exceptions

    host = server.split("/")[2].rpartition("@")[2]
    later = "Try again later."
    if isinstance(error, _Refusal):
        return str(error)
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return (
            f"OpenML at {host} timed out: it was silent for {timeout:g} s. "
            "Try again later, or allow more seconds with OPENML_TIMEOUT."
        )
    if isinstance(error, requests.RequestException):
        return (
            f"It is not cached, and OpenML at {host} cannot be reached or broke off. Check the "
            "network and OPENML_SERVER; labconsole datasets --fetch caches tasks for offline use."
        )
    if isinstance(error, exceptions.OpenMLHashException):
        return f"The download from {host} does not match its checksum. {later}"
    if isinstance(
        error, exceptions.OpenMLPrivateDatasetError | exceptions.OpenMLNotAuthorizedError
    ):
        return "Its data is private. Put your API key in the openml package's settings."
    if isinstance(error, exceptions.OpenMLServerException):
        said = error.message.removesuffix(" - None")[:200]
        if "/task/" in (error.url or "") and error.code != 107:  # 107: its database is busy
            return (
                f"OpenML has no task {task_id} ({said}). "
                "Check the number: it must be a task's, not a data set's."
            )
        return f"OpenML refused with error {error.code} ({said}). {later}"
    if isinstance(error, NotImplementedError):
        return f"The openml package cannot read task {task_id}. Choose a classification task."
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
