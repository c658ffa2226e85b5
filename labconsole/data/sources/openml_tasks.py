"""Fetches an OpenML task once, and keeps it as a checked Parquet file that loads offline."""

import json
import math
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from labconsole.data.options import DataOptions
from labconsole.data.readers.arrow import DamagedFile
from labconsole.data.readers.content import Content
from labconsole.data.readers.files import open_file
from labconsole.data.readers.parquet import ParquetTable
from labconsole.data.sources import openml_cache
from labconsole.data.table import Column, Numbers, Role, Table, distinct_names
from labconsole.errors import LabError
from labconsole.progress import Progress
from labconsole.text import quoted_list

DEFAULT_TIMEOUT_SECONDS = 20.0
_BOOLEANS = ("true", "false")
_FACTS_KEY = b"labconsole"


class OpenmlTable(Table):
    def __init__(self, task_id: int, name: str, progress: Progress) -> None:
        self._path, self._progress = openml_cache.task_file(task_id), progress
        self._fetch = partial(_fetch, task_id, name, self._path, progress)
        try:
            facts = self._open_cached()
        except (LabError, KeyError, ValueError):  # The file is absent or damaged.
            self._fetch()
            facts = self._open_cached()
        super().__init__(self._cached.names, facts["target"], facts.get("task"))
        # Several tasks may share a data set, and so its name.
        self.title = f"{facts['name']}-{task_id}" if name.startswith("openml:") else None
        self.notes.append(f"OpenML task {task_id}, with its types")
        if facts.get("format") == "parquet":
            self.notes.append("from its Parquet file")
        if facts["ignored"]:
            self.notes.append(
                f"without {quoted_list(facts['ignored'])}, which OpenML says to ignore"
            )

    def _open_cached(self) -> dict[str, Any]:
        self._cached = ParquetTable(Content(self._path), self._progress)
        return json.loads((self._cached.schema.metadata or {})[_FACTS_KEY])

    def read(self, roles: Mapping[int, Role]) -> dict[int, Column]:
        with suppress(DamagedFile):
            return self._cached.read(roles)
        self._fetch()
        self._open_cached()
        return self._cached.read(roles)


def _fetch(task_id: int, name: str, path: Path, progress: Progress) -> None:
    """Takes OpenML's Parquet file if it is usable, and otherwise the ARFF file."""
    server, timeout = openml_cache.server(), _timeout()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        progress(f"Fetching {name}", None)
        from labconsole.data.sources.openml_client import Client  # openml is slow to import

        with tempfile.TemporaryDirectory(
            prefix="fetching-", dir=path.parent, ignore_cleanup_errors=True
        ) as folder:
            client = Client(server, Path(folder), timeout, f"Fetching {name}", progress)
            task, dataset = client.look_up(task_id)
            converted = None
            if _prefers_parquet(dataset):
                with suppress(LabError):
                    converted = _convert(
                        client.download(dataset, "parquet"), task, dataset, progress
                    )
            if converted is None:
                converted = _convert(client.download(dataset, "arff"), task, dataset, progress)
            whole = Path(folder, path.name)
            pq.write_table(converted, whole, write_page_checksum=True)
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


def _prefers_parquet(dataset: Any) -> bool:
    """A sparse file's omitted cells are defined only in ARFF, so that stays the source."""
    skipped = os.environ.get("OPENML_SKIP_PARQUET", "").casefold() == "true"
    return bool(dataset._parquet_url) and not skipped and "sparse" not in dataset.format.casefold()


def _convert(file: Path, task: Any, dataset: Any, progress: Progress) -> pa.Table:
    """Reads the file with labconsole's readers: the package's fail on sparse data with pandas 3."""
    table = open_file(file, DataOptions(), progress)
    (target,) = distinct_names([task.target_name or ""])
    if target not in table.names:
        raise LabError(f"Its target {target!r} is not in its data. Choose another task.")
    features = [feature for feature in dataset.features.values() if feature.data_type == "nominal"]
    names = distinct_names([feature.name for feature in features])
    levels = {name: f.nominal_values for name, f in zip(names, features, strict=True)}
    row_id = [dataset.row_id_attribute] if dataset.row_id_attribute else []
    ignored = set(distinct_names([*row_id, *(dataset.ignore_attribute or [])])) - {target}
    roles = {
        at: Role.CATEGORY if name in levels else Role.FEATURE
        for at, name in enumerate(table.names)
        if name not in ignored
    }
    columns = {
        table.names[at]: _as_arrow(column, levels.get(table.names[at], ()))
        for at, column in table.read(roles).items()
    }
    facts = {
        "name": dataset.name,
        "target": target,
        "task": "regression" if task.task_type_id.name == "SUPERVISED_REGRESSION" else None,
        "ignored": [name for name in table.names if name in ignored],
        "format": file.suffix.removeprefix("."),
    }
    return pa.table(columns, metadata={_FACTS_KEY: json.dumps(facts)})


def _as_arrow(column: Column, declared: Sequence[str]) -> pa.Array:
    """OpenML's Parquet files hold {TRUE,FALSE} as Booleans. This restores their spelling."""
    if isinstance(column, Numbers):
        return pa.array(column.values)
    spelling = {level.casefold(): level for level in declared if level.casefold() in _BOOLEANS}
    levels = [x if x in declared else spelling.get(x.casefold(), x) for x in column.levels]
    codes = pa.array(column.codes, mask=column.codes < 0)
    return pa.DictionaryArray.from_arrays(codes, pa.array(levels, pa.string()))
