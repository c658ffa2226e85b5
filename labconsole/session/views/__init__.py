"""Each SQL view is one SELECT, in the file of its name in this folder.

A view names a table or another view as `$name`, and a generated piece of SQL as `$NAME`. Every
relation has a `session` column, so one definition serves many files at once. The copy that is
stored in a file for plain clients leaves that column out. DuckDB 1.2 must be able to read it.
"""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from string import Template

from labconsole.metrics import CHOICES, CUSTOM, PREQUENTIAL
from labconsole.session.views.fragments import means, power, runs

PARAMETERS = "view_parameters"
# The manual describes these views. The others are steps that several of these share.
_PUBLIC = (
    *("results", "means", "segments", "phases", "power", "queue", "epochs", "retention"),
    *("trials", "warnings", "gaps", "scores", "conditions", "block_sums", "serving"),
    *("side_by_side", "second_power", "phase_power", "leakage", "baselines", "annotations"),
    *("phase_totals", "spent"),
)


def view_names() -> list[str]:
    return [name for name in _PUBLIC if name in _templates()]


def all_view_names() -> list[str]:
    """List the public and the internal views, each after those that it reads."""
    return [name for name in relations_behind(_templates()) if name in _templates()]


def relations_behind(names: Iterable[str]) -> list[str]:
    """List these tables and views with all that they read, each after those that it reads."""
    return list(dict.fromkeys(relation for name in names for relation in _behind(name)))


@cache
def _behind(name: str) -> tuple[str, ...]:
    return (*relations_behind(_reads(name)), name)


def over_sessions(view: str) -> str:
    """Return the view's query for a connection in which every relation has a `session` column."""
    return _templates()[view].substitute({name: name for name in _reads(view)})


def within_file(view: str) -> str:
    """Return the view's query as a session file stores it."""
    if view == PARAMETERS:
        return _templates()[view].template
    relations = {name: f"(SELECT '' AS session, * FROM {name})" for name in _reads(view)}
    return f"SELECT * EXCLUDE (session) FROM (\n{_templates()[view].substitute(relations)}\n)"


@cache
def _reads(name: str) -> list[str]:
    return _templates()[name].get_identifiers() if name in _templates() else []


def _fragments() -> dict[str, str]:
    scores = (key for key in (*CHOICES, CUSTOM.key) if key != PREQUENTIAL.key)
    columns = ", ".join(f"TRY_CAST(scores ->> '{key}' AS DOUBLE) AS {key}" for key in scores)
    return {"BASELINE_SCORES": columns} | runs.generate() | power.generate() | means.generate()


@cache
def _templates() -> dict[str, Template]:
    generated = _fragments()
    paths = sorted(files(__name__).iterdir(), key=lambda path: path.name)
    return {
        path.name.removesuffix(".sql"): Template(
            Template(path.read_text(encoding="utf-8")).safe_substitute(generated)
        )
        for path in paths
        if path.name.endswith(".sql")
    }
