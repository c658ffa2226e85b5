"""This module gathers many files' tables into one set, each with a `session` column.

The views are then planned once however many files there are, so the cost is linear in their number.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import duckdb

from labconsole.session import views
from labconsole.session.format import column_definitions, literal, rows_of, tables
from labconsole.session.reading import integrity
from labconsole.session.reading.attaching import SessionFile, attach, damaged

# These can hold millions of rows, so they are read where they are. The rest are copied.
_LARGE_TABLES = ("samples", "epoch_scores")
# DuckDB's time to plan a union grows faster than the number of its parts.
_FILES_AT_ONCE = 20
# With these a query can name a table in a way that no search of its text finds.
_INDIRECT = re.compile(r"query|show|duckdb_|information_schema|pragma|sqlite_|pg_")


def relations_for(queries: Sequence[str] | None) -> list[str]:
    """List the tables and views that these queries may read, each after those that it reads."""
    names = [*tables(), *views.all_view_names()]
    text = " ".join(queries or ()).lower()
    if queries is not None and not _INDIRECT.search(text):
        words = set(re.findall(r"\w+", text))
        names = [name for name in names if name in words]
    return views.relations_behind(names)


def load(
    connection: duckdb.DuckDBPyConnection,
    candidates: Sequence[SessionFile],
    queries: Sequence[str] | None,
    alpha: float,
) -> tuple[list[SessionFile], list[tuple[Path, str]]]:
    """Return the files that were loaded, and the others with the reason for each."""
    relations = relations_for(queries)
    large = [name for name in relations if name in _LARGE_TABLES]
    copied = [name for name in relations if name in tables() and name not in large]
    for table in copied:
        connection.execute(f"CREATE TABLE {table} (session VARCHAR, {column_definitions(table)})")
    files: list[SessionFile] = []
    refused: list[tuple[Path, str]] = []
    for start in range(0, len(candidates), _FILES_AT_ONCE):
        attached, bad = attach(connection, candidates[start : start + _FILES_AT_ONCE])
        refused += bad
        files += _copy(connection, attached, copied, large, refused)
        if not large:  # an attached file holds a descriptor and some megabytes
            connection.execute(
                "".join(f"DETACH {file.catalog};" for file in attached) or "SELECT 1"
            )
    faults = integrity.faults(connection) if queries is None else {}
    for file in (file for file in files if file.name in faults):
        refused.append((file.path, str(damaged(file.path, faults[file.name]))))
        for table in copied:
            connection.execute(f"DELETE FROM {table} WHERE session = {literal(file.name)}")
    if files := [file for file in files if file.name not in faults]:
        for table in large:
            connection.execute(f"CREATE VIEW {table} AS {_union(table, files, keep_empty=True)}")
        _add_what_the_files_lack(connection, files, copied, alpha)
    return files, refused


def _copy(
    connection: duckdb.DuckDBPyConnection,
    files: list[SessionFile],
    copied: Sequence[str],
    large: Sequence[str],
    refused: list[tuple[Path, str]],
) -> list[SessionFile]:
    """Copy all of them at once, or else one at a time to find which are damaged."""
    connection.begin()
    try:
        for table in copied:
            if union := _union(table, files):
                connection.execute(f"INSERT INTO {table} {union}")
        for table in large if files else ():
            connection.execute(f"DESCRIBE {_union(table, files, keep_empty=True)}")
    except (duckdb.Error, UnicodeError) as error:
        connection.rollback()
        if len(files) > 1:
            return [
                ok for file in files for ok in _copy(connection, [file], copied, large, refused)
            ]
        refused.append((files[0].path, str(damaged(files[0].path, error))))
        return []
    connection.commit()
    return files


def _union(table: str, files: Sequence[SessionFile], *, keep_empty: bool = False) -> str:
    parts = []
    for file in files:
        source = rows_of(table, file.catalog, file.version)
        if source and (keep_empty or file.rows[source[1]]):
            parts.append(f"SELECT {literal(file.name)} AS session, * FROM ({source[0]})")
    while len(parts) > _FILES_AT_ONCE:  # nested, since the depth of a query is limited
        groups = (parts[n : n + _FILES_AT_ONCE] for n in range(0, len(parts), _FILES_AT_ONCE))
        parts = [f"FROM ({' UNION ALL '.join(group)})" for group in groups]
    return " UNION ALL ".join(parts)


def _add_what_the_files_lack(
    connection: duckdb.DuckDBPyConnection,
    files: Sequence[SessionFile],
    copied: Sequence[str],
    alpha: float,
) -> None:
    rows = ", ".join(
        f"({literal(file.name)}, {alpha!r}::DOUBLE, false, {file.live})" for file in files
    )
    connection.execute(
        f"CREATE TABLE {views.PARAMETERS} AS FROM (VALUES {rows}) AS v (session, alpha, net, live)"
    )
    for file in files:
        if file.loss and "notices" in copied:
            values = (file.name, file.loss.kind, file.loss, file.loss.details())
            connection.execute(
                "INSERT INTO notices (t_us, session, kind, message, details) "
                f"VALUES (0, {', '.join(map(literal, values))})"
            )
