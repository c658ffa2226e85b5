"""These DuckDB connections load no code, and reach only the files attached to them."""

import re
from contextlib import suppress

import duckdb

from labconsole.errors import LabError

_QUERY = re.compile(r"(\s|\(|--.*\n)*(pivot|select|with|from)\b", re.IGNORECASE)


def connect(**settings: str | int) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": "",
            **settings,
        }
    )
    # Jupyter without ipywidgets has no progress bar, and DuckDB then refuses the setting.
    with suppress(duckdb.InvalidInputException):
        connection.execute("SET enable_progress_bar = false")
    return connection


def seal(connection: duckdb.DuckDBPyConnection) -> None:
    """From here on the connection opens no file, and no query can change that."""
    connection.execute("SET enable_external_access = false")
    connection.execute("SET disabled_filesystems = 'LocalFileSystem'")
    connection.execute("SET lock_configuration = true")


def check_read_only(connection: duckdb.DuckDBPyConnection, sql: str) -> None:
    if sql.encode(errors="replace").decode() != sql:
        raise LabError("The query is not UTF-8 text. Check your terminal's encoding.")
    statements = connection.extract_statements(sql)
    if not statements:
        raise LabError("The query is empty. Try: select * from results")
    for statement in statements:
        # DuckDB makes several statements of a query with a PIVOT.
        pivots = statement.type == duckdb.StatementType.MULTI and _QUERY.match(statement.query)
        if statement.type != duckdb.StatementType.SELECT and not pivots:
            raise LabError("Sessions are read-only. Only queries such as SELECT are run.")


def cause_of(error: BaseException) -> str:
    """Say what went wrong, in one line and without DuckDB's framing."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    text = " ".join(str(error).split("\nLINE ")[0].split())
    system = re.search(r"No space left on device|File too large|Disk quota exceeded", text)
    if system:
        return f"the disk is full ({system[0].lower()})"
    system = re.search(r"Permission denied|Read-only file system", text)
    return system[0].lower() if system else re.sub(r"^[\w ]+ Error: ", "", text).rstrip(".")
