"""This module attaches sessions to a reader's connection, and refuses other files."""

import marshal
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb

from labconsole.errors import LabError
from labconsole.notices.runs import DamagedLog
from labconsole.session import wal
from labconsole.session.files import wal_path
from labconsole.session.format import FORMAT_VERSION, is_complete, literal
from labconsole.session.sandbox import cause_of

_HEADER_BYTES = 12_288
_ATTACHING_THREADS = 4


@dataclass
class SessionFile:
    name: str  # its value in the `session` column
    path: Path
    catalog: str
    snapshot: dict[str, Any]  # what snapshot.py found
    version: int = FORMAT_VERSION
    rows: dict[str, int] = field(default_factory=dict)  # of each table
    loss: DamagedLog | None = None

    @property
    def live(self) -> bool:
        """This is true if the file was being recorded when it was opened."""
        return bool(self.snapshot.get("live"))


@contextmanager
def snapshots(paths: Sequence[Path]) -> Iterator[list[SessionFile]]:
    """Yield each file once, copied if need be. Attach the files inside the block.

    The copies lose their names as soon as it ends, so not even a kill leaves them behind.
    """
    unique = {path.resolve(): path for path in paths}
    given = [path.absolute() for path in unique.values()]
    names = Counter(path.name for path in unique.values())

    def name_of(path: Path) -> str:
        """Namesakes go by their paths. A report prints these, so none is absolute."""
        if names[path.name] == 1:
            return path.name
        return os.path.relpath(path, os.path.commonpath(given)) if path.is_absolute() else str(path)

    with ExitStack() as stack:
        folder = "/dev/null"  # nowhere to copy to
        with suppress(OSError):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="labconsole-"))
        script = Path(__file__).with_name("snapshot.py")
        looked = subprocess.run(
            [sys.executable, "-I", "-S", script, folder],
            input=marshal.dumps(list(map(str, unique))),
            capture_output=True,
            check=True,
        )
        copies = marshal.loads(looked.stdout)
        yield [
            SessionFile(name_of(path), path, f"file_{n}", each)
            for n, (path, each) in enumerate(zip(unique.values(), copies, strict=True))
        ]


def attach(
    connection: duckdb.DuckDBPyConnection, files: Sequence[SessionFile]
) -> tuple[list[SessionFile], list[tuple[Path, str]]]:
    """Return the files that were attached, and the others with the reason for each."""
    problems: dict[str, LabError] = {}

    def attach_one(file: SessionFile) -> None:
        try:
            with connection.cursor() as cursor:
                _attach(cursor, file)
        except LabError as error:
            problems[file.catalog] = error

    with ThreadPoolExecutor(_ATTACHING_THREADS) as pool:
        list((pool.map if len(files) > 1 else map)(attach_one, files))
    # Only real tables are read. The file's own views could hold anything.
    catalogs = ", ".join(literal(file.catalog) for file in files)
    rows: dict[str, dict[str, int]] = defaultdict(dict)
    for catalog, table, size in connection.execute(
        "SELECT database_name, table_name, estimated_size FROM duckdb_tables() "
        f"WHERE database_name IN ({catalogs}) AND schema_name = 'main'"
    ).fetchall():
        rows[catalog][table] = size
    sizes = "SELECT database_name, used_blocks * block_size FROM pragma_database_size()"
    used_bytes = dict(connection.execute(sizes).fetchall())
    for file in (file for file in files if file.catalog not in problems):
        file.rows = rows[file.catalog]
        try:
            _check(connection, file, used_bytes[file.catalog])
        except LabError as error:
            problems[file.catalog] = error
    for catalog in problems:
        connection.execute(f"DETACH DATABASE IF EXISTS {catalog}")
    refused = [(f.path, str(problems[f.catalog])) for f in files if f.catalog in problems]
    return [file for file in files if file.catalog not in problems], refused


def damaged(path: object, cause: BaseException | str) -> LabError:
    cause = cause if isinstance(cause, str) else cause_of(cause)
    return LabError(f"{path} is cut off or damaged ({cause}). Copy it again, whole.")


def _foreign(path: Path) -> LabError:
    return LabError(
        f"{path} is not a labconsole session. Give a .duckdb file that labconsole recorded."
    )


def _attach(connection: duckdb.DuckDBPyConnection, file: SessionFile) -> None:
    path = file.path
    match file.snapshot.get("problem"):
        case "missing":
            raise LabError(f"There is no file {path}. Check the name; sessions are in sessions/.")
        case "foreign":
            raise _foreign(path)
        case str(problem):
            raise LabError(f"Cannot read {path}: {problem}. Put that right, and try again.")

    def refuse_to_cut_the_original() -> None:
        if "copied" not in file.snapshot:
            raise LabError(
                f"{path} has a damaged log, and is read from a copy. Make room for one in TMPDIR."
            )

    read = Path(file.snapshot["read"])
    statement = f"ATTACH {literal(read)} AS {file.catalog} (TYPE duckdb, READ_ONLY)"
    try:
        lost = wal.open_sound_part(
            read,
            wal.read_log(read),
            lambda: connection.execute(statement),
            refuse_to_cut_the_original,
        )
    except (duckdb.Error, OSError, UnicodeError) as error:
        raise damaged(path, error) from error
    if lost and not file.live:  # a live log may have been copied in the middle of a commit
        file.loss = DamagedLog(lost, wal_path(path).name)


def _check(connection: duckdb.DuckDBPyConnection, file: SessionFile, used_bytes: int) -> None:
    path = file.path
    if Path(file.snapshot["read"]).stat().st_size < _HEADER_BYTES + used_bytes:
        raise damaged(path, "it is shorter than its own index says")
    if "labconsole_format" not in file.rows:
        raise _foreign(path)
    try:
        [(version,)] = connection.execute(
            f"SELECT max(version)::INTEGER FROM {file.catalog}.main.labconsole_format"
        ).fetchall()
    except duckdb.Error as error:
        raise damaged(path, error) from error
    if version is not None and version > FORMAT_VERSION:
        raise LabError(
            f"{path} is in session format {version}, and this labconsole reads up to format "
            f"{FORMAT_VERSION}. Upgrade labconsole to open it."
        )
    if version is None or version < 1 or not is_complete(version, file.rows):
        raise _foreign(path)
    file.version = version
