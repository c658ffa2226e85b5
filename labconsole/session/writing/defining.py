"""These functions define the tables and views in a new session file, or upgrade an old one.

Each function works in the connection's current database, inside the caller's transaction.
"""

import duckdb

from labconsole import __version__
from labconsole.session import views
from labconsole.session.format import (
    FORMAT_1_SCORES,
    FORMAT_VERSION,
    column_definitions,
    literal,
    missing_columns,
    missing_tables,
    rows_of,
    tables,
)

_DROPPED_VIEWS = ("viewpoint",)  # format 1's name for view_parameters


def create(connection: duckdb.DuckDBPyConnection) -> None:
    for statement in creation():
        connection.execute(statement)


def creation() -> list[str]:
    """Return the statements that make an empty session."""
    return [f"CREATE TABLE {table} ({column_definitions(table)})" for table in tables()] + _finish()


def is_outdated(connection: duckdb.DuckDBPyConnection) -> bool:
    return _version(connection) < FORMAT_VERSION


def upgrade(connection: duckdb.DuckDBPyConnection) -> None:
    version = _version(connection)
    for table, types in tables().items():
        if table in missing_tables(version):
            connection.execute(f"CREATE OR REPLACE TABLE {table} ({column_definitions(table)})")
            if rows := rows_of(table, "session", version):
                connection.execute(f"INSERT INTO {table} {rows[0]}")
            continue
        for column, value in missing_columns(version, table).items():
            default = "" if value == "NULL" else f"DEFAULT {value}"
            connection.execute(f"ALTER TABLE {table} ADD {column} {types[column]} {default}")
    for score in FORMAT_1_SCORES:  # `score_values` now holds every one of their values
        connection.execute(f"ALTER TABLE segment_scores DROP COLUMN IF EXISTS {score}")
    for view in _DROPPED_VIEWS:
        connection.execute(f"DROP VIEW IF EXISTS {view}")
    connection.execute("DELETE FROM labconsole_format")
    for statement in _finish():
        connection.execute(statement)


def _version(connection: duckdb.DuckDBPyConnection) -> int:
    sql = "SELECT max(version) FROM session.main.labconsole_format"
    return int(connection.execute(sql).fetchall()[0][0])


def _finish() -> list[str]:
    written_by = literal(f"labconsole {__version__}")
    return [
        *(f"CREATE OR REPLACE VIEW {v} AS {views.within_file(v)}" for v in views.all_view_names()),
        f"INSERT INTO labconsole_format VALUES ({FORMAT_VERSION}, {written_by})",
    ]
