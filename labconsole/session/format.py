"""The session file's format: its version, and the SQL that defines it."""

import re
from functools import cache
from importlib.resources import files

FORMAT_VERSION = 2


@cache
def statements(name: str) -> tuple[str, ...]:
    """The statements of one of this package's .sql files, without their comments."""
    text = files("labconsole.session").joinpath(f"{name}.sql").read_text(encoding="utf-8")
    return tuple(part.strip() for part in re.sub(r"--.*", "", text).split(";") if part.strip())


def created_name(statement: str) -> str:
    return statement.split()[2]


def table_names() -> list[str]:
    return [created_name(statement) for statement in statements("schema")]


def view_statements() -> tuple[str, ...]:
    """The public views, each after those that it reads."""
    return statements("power") + statements("views")


def view_names() -> list[str]:
    return [created_name(statement) for statement in view_statements()]


def literal(text: object) -> str:
    """Text as an SQL string, for the statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"
