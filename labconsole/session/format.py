"""This module lists a session's tables, and reads those of an older format as today's."""

from collections.abc import Collection
from functools import cache
from importlib.resources import files

FORMAT_VERSION = 3

# Format 1 kept these scores as columns of `segment_scores`, and format 2 kept a copy there.
FORMAT_1_SCORES = (
    *("balanced_accuracy", "f1_macro", "log_loss", "auc_roc", "prequential_accuracy"),
    *("backward_transfer", "forgetting", "state_bytes"),
)

# Each format added these tables to the one before.
_NEW_TABLES = {
    2: (
        *("run_conditions", "score_values", "phase_marks", "second_energy", "segment_blocks"),
        *("serving_rounds", "leakage_figures"),
    ),
    3: ("annotation_events",),
}
# Each format also added these columns. Older rows take the value that is given.
_NEW_COLUMNS: dict[int, dict[str, dict[str, str]]] = {
    2: {
        "meters": dict.fromkeys(
            ("measured", "stated_error", "shortest_phase", "check_outcome", "beside_meter_id"),
            "NULL",
        ),
        "endings": {"traceback": "NULL"},
        "segment_scores": {"retrained": "true", "note": "NULL"},
    },
    3: {
        "notices": {"details": "NULL"},
        "leakage_figures": dict.fromkeys(
            ("rebuilt_rows", *(f"reconstruction_gain{end}" for end in ("", "_low", "_high"))),
            "NULL",
        ),
    },
}


@cache
def tables() -> dict[str, dict[str, str]]:
    """Read each table's columns and their types from schema.sql."""
    lines = files(__package__).joinpath("schema.sql").read_text(encoding="utf-8").splitlines()
    columns_by_table = {}
    for statement in " ".join(x for x in lines if not x.startswith("--")).split(";")[:-1]:
        head, _, body = statement.partition("(")
        pairs = (column.split() for column in body.removesuffix(")").split(","))
        columns_by_table[head.split()[-1]] = {name: kind for name, kind in pairs}  # noqa: C416
    return columns_by_table


def column_definitions(table: str) -> str:
    return ", ".join(f'"{name}" {kind}' for name, kind in tables()[table].items())


def missing_tables(version: int) -> list[str]:
    return [table for added, names in _NEW_TABLES.items() if added > version for table in names]


def missing_columns(version: int, table: str) -> dict[str, str]:
    """Return the columns that a file of this format lacks, with their default values."""
    return {
        column: value
        for added, by_table in _NEW_COLUMNS.items()
        if added > version
        for column, value in by_table.get(table, {}).items()
    }


def is_complete(version: int, present: Collection[str]) -> bool:
    return all(table in present or table in missing_tables(version) for table in tables())


def rows_of(table: str, catalog: str, version: int) -> tuple[str, str] | None:
    """Return a query for a file's rows of one of today's tables, and the table that it reads.

    Return None if a file of this format has no such rows.
    """
    if table == "score_values" and version == 1:
        names = ", ".join(map(literal, FORMAT_1_SCORES))
        values = ", ".join(f"{name}::DOUBLE" for name in FORMAT_1_SCORES)
        return (
            f"SELECT t_us, run_id, attempt, segment, false AS pooled, unnest([{names}]) AS name, "
            f"unnest([{values}]) AS value FROM {catalog}.main.segment_scores"
        ), "segment_scores"
    if table in missing_tables(version):
        return None
    missing = missing_columns(version, table)
    columns = (
        f'{missing[name]}::{kind} AS "{name}"' if name in missing else f'"{name}"'
        for name, kind in tables()[table].items()
    )
    return f"SELECT {', '.join(columns)} FROM {catalog}.main.{table}", table


def literal(text: object) -> str:
    """Write text as an SQL string, for the statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"
