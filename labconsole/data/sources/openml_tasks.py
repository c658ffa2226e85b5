"""OpenML tasks: fetched once, then kept as one checked Parquet file that loads with no network."""

import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from labconsole.data import limits
from labconsole.data.readers.arff import open_arff
from labconsole.data.readers.content import Content
from labconsole.data.readers.parquet import DamagedParquet, file_metadata, open_parquet
from labconsole.data.readers.text_file import TextFile
from labconsole.data.sources import openml_cache, openml_client
from labconsole.data.table import Column, Numbers, Progress, Role, Table, distinct_names, listed
from labconsole.errors import LabError
from labconsole.text import size

DEFAULT_TIMEOUT_SECONDS = 20.0
_FACTS_KEY = b"labconsole"
_POLL_SECONDS = 0.2


class Unreachable(LabError):
    """The server is down or silent, so other tasks would fail too."""


def open_task(task_id: int, name: str, progress: Progress) -> Table:
    path = openml_cache.task_file(task_id)
    try:
        table, facts = _open_cached(path, progress)
    except DamagedParquet:  # or absent
        _fetch(task_id, name, path, progress)
        table, facts = _open_cached(path, progress)

    def read(roles: Mapping[int, Role]) -> dict[int, Column]:
        try:
            return table.read(roles)
        except DamagedParquet:
            _fetch(task_id, name, path, progress)
            return open_parquet(Content(path), progress).read(roles)

    notes = [f"OpenML task {task_id}, with its types"]
    if facts.get("format") == "parquet":
        notes.append("from its Parquet file, which has no checksum")
    if facts["ignored"]:
        notes.append(f"without {listed(facts['ignored'])}, which OpenML says to ignore")
    # Several tasks may share a data set, and so its name.
    title = f"{facts['name']}-{task_id}" if name.startswith("openml:") else None
    target, task = facts["target"], facts.get("task")
    return Table(table.names, read, target=target, task=task, title=title, notes=notes)


def _open_cached(path: Path, progress: Progress) -> tuple[Table, dict[str, Any]]:
    try:
        facts = json.loads(file_metadata(path)[_FACTS_KEY])
    except (KeyError, ValueError):
        raise DamagedParquet(f"{path} is not a cached task. Delete it.") from None
    return open_parquet(Content(path), progress), facts


def _fetch(task_id: int, name: str, path: Path, progress: Progress) -> None:
    """The client works in a scratch folder: on a failure it deletes what its cache held."""
    request = {
        "task_id": task_id,
        "server": openml_cache.server(),
        "timeout": _timeout(),
        "most_bytes": limits.MAX_DOWNLOAD_BYTES,
    }
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="fetching-", dir=path.parent) as folder:
            facts = _run_client({**request, "folder": folder}, f"Fetching {name}", progress)
            if "error" in facts:
                raise (Unreachable if facts["unreachable"] else LabError)(facts["error"])
            whole = Path(folder, path.name)
            _convert(Path(facts.pop("file")), facts, whole, progress)
            whole.replace(path)
    except OSError as error:
        raise LabError(
            f"Cannot write to the cache in {openml_cache.cache_root()}: "
            f"{error.strerror or error}. Set OPENML_CACHE_DIR to another folder."
        ) from None


def _timeout() -> float:
    given = os.environ.get("OPENML_TIMEOUT") or str(DEFAULT_TIMEOUT_SECONDS)
    try:
        seconds = float(given)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 86_400:
        raise LabError(f"OPENML_TIMEOUT is {given!r}. Give a number of seconds, such as 60.")
    return seconds


def _run_client(request: dict[str, Any], doing: str, progress: Progress) -> dict[str, Any]:
    news_file = Path(request["folder"], "news.jsonl")
    progress(doing, None)
    with news_file.open("w") as written, news_file.open() as news:
        process = subprocess.Popen(
            [sys.executable, "-P", openml_client.__file__, json.dumps(request)],
            stdin=subprocess.DEVNULL,
            stdout=written,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "OPENML_CACHE_DIR": request["folder"]},
        )
        try:
            heard = ""
            while True:
                ended = _has_ended(process)
                heard += news.read()
                latest = json.loads(["{}", *heard.split("\n")][-2])
                if ended:
                    break
                so_far = f", {size(latest['bytes'])}" if "bytes" in latest else ""
                progress(doing + so_far, latest.get("share"))  # may raise, to cancel
        finally:
            process.kill()
            process.wait()
    if "file" in latest or "error" in latest:
        return latest
    raise LabError(
        f"The openml package stopped with status {process.returncode}. "
        "Check that python -c 'import openml' works, and that memory and disk are free."
    )


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    try:
        process.wait(_POLL_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    return True


def _convert(file: Path, facts: dict[str, Any], path: Path, progress: Progress) -> None:
    """Uses our own readers, as the package's fails on sparse files with pandas 3."""
    facts["format"] = file.suffix.removeprefix(".")
    nominal = set(distinct_names(facts.pop("nominal")))
    if facts["format"] == "parquet":
        table = open_parquet(Content(file), progress)
    else:
        table = open_arff(TextFile(Content(file), _encoding(file), progress))
    (facts["target"],) = distinct_names([facts["target"] or ""])
    if facts["target"] not in table.names:
        raise LabError(f"Its target {facts['target']!r} is not in its data. Choose another task.")
    ignored = set(distinct_names(facts["ignored"])) - {facts["target"]}
    facts["ignored"] = [name for name in table.names if name in ignored]
    kept = {
        at: Role.CATEGORY if name in nominal else Role.FEATURE
        for at, name in enumerate(table.names)
        if name not in ignored
    }
    columns = {table.names[at]: _as_arrow(column) for at, column in table.read(kept).items()}
    stored = pa.table(columns, metadata={_FACTS_KEY: json.dumps(facts)})
    pq.write_table(stored, path, write_page_checksum=True)


def _encoding(file: Path) -> str:
    """Older uploads are in Latin-1, in which any bytes are text."""
    try:
        with file.open(encoding="utf-8") as text:
            while text.read(1 << 20):
                pass
    except UnicodeDecodeError:
        return "latin-1"
    return "utf-8"


def _as_arrow(column: Column) -> pa.Array:
    if isinstance(column, Numbers):
        return pa.array(column.values)
    codes = pa.array(column.codes, mask=column.codes < 0)
    return pa.DictionaryArray.from_arrays(codes, pa.array(column.levels, pa.string()))
