"""Read-only SQL over one session file or many, finished or still being recorded."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import duckdb

from labconsole.errors import Cancelled, LabError
from labconsole.session.attaching import SessionFile, attach_all, damaged
from labconsole.session.format import literal, statements, table_names, view_names, view_statements
from labconsole.session.sandbox import cause_of, check_read_only, connect, seal

if TYPE_CHECKING:
    import pandas as pd

_GROWN = ["meters", "endings", "segment_scores", *table_names()[20:]]
Parameters = Sequence[object] | None


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    rows: list[tuple[Any, ...]]
    truncated: bool = False

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


class Sessions:
    """The files as they were when opened. Each view is their union, with a `session` column."""

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        files: list[SessionFile],
        skipped: list[tuple[Path, str]],
    ) -> None:
        self.files = files
        self.skipped = skipped
        self._connection = connection
        self._cursors: set[duckdb.DuckDBPyConnection] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.interrupt()
        self._connection.close()

    def interrupt(self) -> None:
        """Stop the running queries, from any thread. They raise `Cancelled`."""
        for cursor in list(self._cursors):
            cursor.interrupt()

    @contextmanager
    def execute(self, sql: str, parameters: Parameters = None) -> Iterator[duckdb.DuckDBPyRelation]:
        """A result to fetch from, piece by piece if the result is large."""
        cursor = self._connection.cursor()
        self._cursors.add(cursor)
        try:
            check_read_only(cursor, sql)
            yield cursor.sql(sql, params=parameters)
        except duckdb.InterruptException as error:
            raise Cancelled from error
        except duckdb.PermissionException as error:
            raise LabError("A query can read only the sessions, and no other file.") from error
        except duckdb.IOException as error:
            raise damaged(" or ".join(str(file.path) for file in self.files), error) from error
        except duckdb.Error as error:
            raise LabError(f"The query failed: {cause_of(error)}") from error
        finally:
            self._cursors.discard(cursor)
            cursor.close()

    def query(
        self, sql: str, parameters: Parameters = None, *, limit: int | None = None
    ) -> QueryResult:
        with self.execute(sql, parameters) as result:
            columns = result.columns
            if limit is None:
                return QueryResult(columns, result.fetchall())
            rows = list(islice(result.iter_rows(), limit + 1))
            return QueryResult(columns, rows[:limit], truncated=len(rows) > limit)

    def frame(self, sql: str, parameters: Parameters = None) -> "pd.DataFrame":
        with self.execute(sql, parameters) as result:
            return result.df()

    def schema(self) -> dict[str, list[tuple[str, str]]]:
        """Each view's columns and their types."""
        return {
            view: [(row[0], row[1]) for row in self.query(f"DESCRIBE {view}").rows]
            for view in view_names()
        }

    def file(self, name: str | None = None) -> SessionFile:
        """The file with that `session` value, or the first."""
        return next(file for file in self.files if name in (None, file.name))


def open_sessions(
    paths: Sequence[Path | str], *, alpha: float = 1.0, derive: bool = False, skip_bad: bool = False
) -> Sessions:
    """Open files for reading.

    `alpha` weighs inference in NetScore-T. `derive` integrates the samples again rather than
    trusting the stored joules. With `skip_bad`, unreadable files are listed in `skipped`.
    """
    if not math.isfinite(alpha) or alpha < 0:
        raise LabError(f"--alpha is {alpha}. Give a number that is 0 or more.")
    if not paths:
        raise LabError("There are no sessions to read. Record one with `labconsole run digits`.")
    connection = connect()
    try:
        attached, skipped = attach_all(connection, [Path(path).expanduser() for path in paths])
        seal(connection)
        sessions = Sessions(connection, [], skipped)
        for file in attached:
            try:
                _define_views(connection, sessions, file, alpha, derive=derive)
                sessions.files.append(file)
            except duckdb.Error as error:
                skipped.append((file.path, str(damaged(file.path, error))))
        if skipped and not (skip_bad and sessions.files):
            raise LabError(" ".join(reason for _, reason in skipped))
        _define_unions(connection, sessions.files)
    except BaseException:
        connection.close()
        raise
    return sessions


def _define_views(
    connection: duckdb.DuckDBPyConnection,
    sessions: Sessions,
    file: SessionFile,
    alpha: float,
    *,
    derive: bool,
) -> None:
    """Build this version's views over one file's tables, in a schema of their own."""
    schema = f"of_{file.catalog}"
    homes = {table: f"{file.catalog}.main.{table}" for table in table_names()}
    homes |= {view: f"memory.{schema}.{view}" for view in ("viewpoint", *view_names())}
    connection.execute(f"CREATE SCHEMA {schema}")
    connection.execute(
        f"CREATE VIEW {schema}.viewpoint AS SELECT {alpha!r}::DOUBLE AS alpha, {file.live} AS live"
    )
    for table, statement in zip(table_names(), statements("schema"), strict=True):
        if table in _GROWN:
            connection.execute(statement.replace(table, f"memory.{schema}.{table}", 1))
            with suppress(duckdb.CatalogException):
                connection.execute(f"INSERT INTO {schema}.{table} BY NAME FROM {homes[table]}")
            homes[table] = f"memory.{schema}.{table}"
    if derive:
        from labconsole.session.deriving import derive_energy  # NumPy and Arrow load slowly

        stored, derived = homes["phase_energy"], f"memory.{schema}.phase_energy"
        connection.execute(f"CREATE TABLE {derived} AS SELECT * FROM {stored} LIMIT 0")
        with connection.appender(derived) as appender:
            appender.append_rows(
                next(event.stored_rows())[1] for event in derive_energy(sessions, file)
            )
        homes["phase_energy"] = derived
    for statement in view_statements():
        connection.execute(
            re.sub(
                r"\b(VIEW|FROM|JOIN) (\w+)",
                lambda found: f"{found[1]} {homes.get(found[2], found[2])}",
                statement,
            )
        )


def _define_unions(connection: duckdb.DuckDBPyConnection, files: list[SessionFile]) -> None:
    homes = dict.fromkeys(table_names(), "{}.main") | dict.fromkeys(
        [*view_names(), *_GROWN], "memory.of_{}"
    )
    for name, home in homes.items():
        parts = (
            f"SELECT {literal(file.name)} AS session, * FROM {home.format(file.catalog)}.{name}"
            for file in files
        )
        connection.execute(f"CREATE VIEW {name} AS {' UNION ALL '.join(parts)}")
