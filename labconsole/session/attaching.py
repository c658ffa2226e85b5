"""Attaches session files to a reader's connection, and refuses what is no session."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb

from labconsole.errors import LabError
from labconsole.session.format import FORMAT_VERSION, literal, table_names
from labconsole.session.sandbox import cause_of

_HEADER_BYTES = 12_288


@dataclass(frozen=True)
class SessionFile:
    name: str  # its value in the `session` column
    path: Path
    live: bool  # being recorded when it was opened
    catalog: str


def attach_all(
    connection: duckdb.DuckDBPyConnection, paths: Sequence[Path]
) -> tuple[list[SessionFile], list[tuple[Path, str]]]:
    """The files that were attached, and the others with the reason for each."""
    unique = list({path.resolve(): path for path in paths}.values())
    names = [path.name for path in unique]
    files, refused = [], []
    # The copies lose their names as soon as they are open, so not even a kill leaves them behind.
    with ExitStack() as stack:
        folder = "/dev/null"  # nowhere to copy to
        with suppress(OSError):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="labconsole-"))
        for index, (path, found) in enumerate(zip(unique, _snapshots(folder, unique), strict=True)):
            name = path.name if names.count(path.name) == 1 else str(path)
            file = SessionFile(name, path, bool(found.get("live")), f"file_{index}")
            try:
                _attach(connection, file, found)
                files.append(file)
            except LabError as error:
                refused.append((path, str(error)))
                connection.execute(f"DETACH DATABASE IF EXISTS {file.catalog}")
    return files, refused


def damaged(path: object, error: duckdb.Error) -> LabError:
    return LabError(f"{path} is cut off or damaged ({cause_of(error)}). Copy it again, whole.")


def _snapshots(folder: str, paths: Sequence[Path]) -> list[dict[str, str]]:
    script = Path(__file__).with_name("snapshot.py")
    looked = subprocess.run(
        [sys.executable, "-I", "-S", script, folder, *(path.resolve() for path in paths)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
    )
    return [json.loads(line) for line in looked.stdout.splitlines()]


def _attach(
    connection: duckdb.DuckDBPyConnection, file: SessionFile, found: dict[str, str]
) -> None:
    path = file.path
    foreign = LabError(
        f"{path} is not a labconsole session. Give a .duckdb file that labconsole recorded."
    )
    match found.get("problem"):
        case "missing":
            raise LabError(f"There is no file {path}. Check the name; sessions are in sessions/.")
        case "foreign":
            raise foreign
        case str(problem):
            raise LabError(f"Cannot read {path}: {problem}. Put that right, and try again.")
    try:
        connection.execute(
            f"ATTACH {literal(found['read'])} AS {file.catalog} (TYPE duckdb, READ_ONLY)"
        )
        blocks = connection.execute(
            "SELECT used_blocks * block_size FROM pragma_database_size() "
            f"WHERE database_name = '{file.catalog}'"
        ).fetchall()
        if Path(found["read"]).stat().st_size < _HEADER_BYTES + blocks[0][0]:
            raise duckdb.IOException("it is shorter than its own index says")
        # Only real tables are read. The file's own views could hold anything.
        tables = connection.execute(
            "SELECT table_name FROM duckdb_tables() "
            f"WHERE database_name = '{file.catalog}' AND schema_name = 'main'"
        ).fetchall()
        present = {name for (name,) in tables}
        if "labconsole_format" not in present:
            raise foreign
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
    if version is None or not present.issuperset(table_names()[:20]):
        raise foreign
