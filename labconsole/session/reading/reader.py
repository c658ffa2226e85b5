"""Read-only SQL over one session file or many, finished or still being recorded."""

import math
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import duckdb

from labconsole.errors import Cancelled, LabError, suggest
from labconsole.session import views
from labconsole.session.format import literal, tables
from labconsole.session.reading import loading
from labconsole.session.reading.attaching import SessionFile, damaged, snapshots
from labconsole.session.sandbox import cause_of, check_read_only, connect, seal

if TYPE_CHECKING:
    import pandas as pd

Parameters = Sequence[object] | None

# These are small, often read, and slow to plan. What a reader sees never changes, so it keeps them.
_COMPUTED_ONCE = ("phases", "queue", "segments", "results", "means", "serving")
_SMALL_BYTES = 10_000_000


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
        self._defined = {*tables(), views.PARAMETERS}
        self._defining = threading.Lock()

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
            self._define_views(cursor, sql)
            yield cursor.sql(sql, params=parameters)
        except duckdb.InterruptException as error:
            raise Cancelled from error
        except duckdb.PermissionException as error:
            raise LabError("A query can read only the sessions, and no other file.") from error
        except duckdb.IOException as error:
            raise damaged(" or ".join(str(file.path) for file in self.files), error) from error
        except duckdb.Error as error:
            raise LabError(f"The query failed: {_explained(error)}") from error
        except (OverflowError, UnicodeDecodeError) as error:
            raise LabError(
                f"The query gave a value that Python cannot hold ({error}). Cast it to VARCHAR."
            ) from error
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
            for view in views.view_names()
        }

    def file(self, name: str | None = None) -> SessionFile:
        """The file with that `session` value, or the first."""
        return next(file for file in self.files if name in (None, file.name))

    def replace_rows(self, table: str, file: SessionFile, rows: Iterable[Sequence[object]]) -> None:
        """Have queries see these in place of a file's own rows. The file stays as it is."""
        self._defined -= set(_COMPUTED_ONCE)
        self._connection.execute(f"DELETE FROM {table} WHERE session = {literal(file.name)}")
        with self._connection.appender(table) as appender:
            appender.append_rows([file.name, *row] for row in rows)

    def rename_host(self, old: str, new: str) -> None:
        self._defined -= set(_COMPUTED_ONCE)
        for table in ("openings", "meters"):
            self._connection.execute(
                f"UPDATE {table} SET host = {literal(new)} WHERE host = {literal(old)}"
            )

    def weigh(self, alpha: float, *, net: bool) -> None:
        """Set what `weighted_joules` and NetScore-T count: inference `alpha` times, idle or not."""
        change = (
            f"UPDATE {views.PARAMETERS} SET alpha = $1, net = $2 WHERE alpha <> $1 OR net <> $2"
        )
        if self._connection.execute(change, [alpha, net]).fetchall() != [(0,)]:
            self._defined -= set(_COMPUTED_ONCE)

    def _define_views(self, cursor: duckdb.DuckDBPyConnection, sql: str) -> None:
        """Each is defined when a query first needs it, since DuckDB takes long over that."""
        with self._defining:
            for view in loading.relations_for([sql]):
                if view not in self._defined:
                    kind = "TABLE" if view in _COMPUTED_ONCE else "VIEW"
                    cursor.execute(
                        f"CREATE OR REPLACE {kind} {view} AS {views.over_sessions(view)}"
                    )
                    self._defined.add(view)


def _explained(error: duckdb.Error) -> str:
    """DuckDB cannot suggest a view that has not been defined yet."""
    if found := re.search(r"Table with name (.+) does not exist", str(error)):
        return f"there is no view {found[1]}. {suggest(found[1], [*views.view_names(), *tables()])}"
    return cause_of(error)


def _are_small(paths: Sequence[Path]) -> bool:
    """On so few rows, DuckDB's threads cost more than they save."""
    try:
        return sum(path.stat().st_size for path in paths) < _SMALL_BYTES
    except (OSError, ValueError):  # Attaching the file will name the cause.
        return True


def open_sessions(
    paths: Sequence[Path | str],
    *,
    alpha: float = 1.0,
    skip_bad: bool = False,
    only_for: Sequence[str] | None = None,
) -> Sessions:
    """Open files of any format for reading.

    `alpha` weighs inference in NetScore-T. With `skip_bad`, unreadable files are listed in
    `skipped`. `only_for` lists the queries that will be run, and is quicker: it loads only what
    they read, and takes the rows as they are, without looking for faults in them.
    """
    if not math.isfinite(alpha) or alpha < 0:
        raise LabError(f"--alpha is {alpha}. Give a number that is 0 or more.")
    if not paths:
        raise LabError("There are no sessions to read. Record one with `labconsole run digits`.")
    files_given = [Path(path).expanduser() for path in paths]
    connection = connect(threads=1) if _are_small(files_given) else connect()
    try:
        with snapshots(files_given) as found:
            files, skipped = loading.load(connection, found, only_for, alpha)
        if skipped and not (skip_bad and files):
            raise LabError(" ".join(reason for _, reason in skipped))
        seal(connection)
    except BaseException:
        connection.close()
        raise
    return Sessions(connection, files, skipped)
