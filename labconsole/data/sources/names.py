"""Resolves a dataset's name. Importing this loads no numerical library."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from labconsole.data.conflicts import check_options
from labconsole.data.file_names import FILE_SUFFIXES, table_files, table_name
from labconsole.data.options import DataOptions
from labconsole.data.sources import catalogue
from labconsole.errors import LabError, Undecided
from labconsole.progress import no_progress
from labconsole.text import printable

if TYPE_CHECKING:
    from labconsole.data.table import Table
    from labconsole.progress import Progress

_SESSION_SUFFIXES = (".duckdb", ".duckdb.wal")


@dataclass(frozen=True)
class Source:
    name: str
    address: str  # an absolute path, openml:ID or a built-in's name
    default_order: str
    task_id: int | None = None
    path: Path | None = None


def expand(names: Sequence[str]) -> list[str]:
    """Replaces `tabzilla` with its 36 tasks, and drops repeated names."""
    suite = [task.name for task in catalogue.TASKS]
    by_address: dict[str, str] = {}
    for given in names:
        for name in suite if given.casefold() == catalogue.SUITE_NAME else [given]:
            try:
                address = resolve(name).address
            except LabError:  # loading it will say so
                address = name
            by_address.setdefault(address, name)
    return list(by_address.values())


def resolve(name: str) -> Source:
    """A catalogue name wins over a file of exactly that name, which `./NAME` reaches."""
    if name.casefold().startswith("openml:"):
        number = name.partition(":")[2].strip()
        if not re.fullmatch(r"0*[1-9][0-9]{0,11}", number):
            raise LabError(f"{name!r} is not an OpenML task. Give its number, as in openml:9952.")
        name = f"openml:{int(number)}"
        if not catalogue.named(name):
            return Source(name, name, "shuffled", int(number))
    if entry := catalogue.named(name):
        order = "original" if entry.name in catalogue.GENERATED else "shuffled"
        return Source(entry.name, entry.source, order, entry.task_id)
    path = _existing_file(name)
    stem = table_name(path.name)
    return Source(
        printable(os.fsencode(stem).decode(errors="replace")), str(path), "original", None, path
    )


def column_names(source: str, options: DataOptions) -> list[str]:
    """Returns the names that --target and the like may take. Only a file's start is read."""
    check_options(options)
    resolved = resolve(source)
    with naming_errors(resolved):
        return open_table(resolved, options, no_progress).names


def open_table(source: Source, options: DataOptions, progress: Progress) -> Table:
    table = _open_source(source, options, progress)
    if options.labels is None:
        return table
    from labconsole.data.readers.labels import LabelledTable

    return LabelledTable(table, _existing_file(options.labels), options, progress)


def _open_source(source: Source, options: DataOptions, progress: Progress) -> Table:
    if source.path is not None:
        from labconsole.data.readers.files import open_file

        return open_file(source.path, options, progress)
    if source.task_id is not None:
        from labconsole.data.sources.openml_tasks import OpenmlTable

        return OpenmlTable(source.task_id, source.name, progress)
    from labconsole.data.sources import built_in

    return built_in.TABLES[source.address]()


@contextmanager
def naming_errors(source: Source) -> Iterator[None]:
    """Starts each error with the dataset's name, since a plan has many."""
    name = printable(source.path.name if source.path else source.name)
    try:
        yield
    except Undecided as error:
        cause = f"{name}: {printable(error.cause)}"
        raise Undecided(cause, *error.answers, source=source.address) from error
    except LabError as error:
        raise LabError(f"{name}: {printable(str(error))}") from error
    except MemoryError:
        raise LabError(
            f"{name}: It does not fit in memory. Use fewer rows, or leave columns out with --drop."
        ) from None


def _existing_file(name: str) -> Path:
    if name.casefold() == catalogue.SUITE_NAME:
        raise LabError(
            f"{name} is 36 datasets. Name one of them; `labconsole datasets` lists them."
        )
    if re.match(r"(https?|ftp|s3)://", name):
        raise LabError(f"{name!r} is a web address. Download the file and give its path.")
    try:
        path = Path(name).expanduser().absolute()
        # Closing any descriptor of a session would drop the lock of the process recording it.
        if any(
            spelling.name.lower().endswith(_SESSION_SUFFIXES) for spelling in (path, path.resolve())
        ):
            raise LabError(
                f"{name!r} is a session, not a dataset. Read it with `labconsole --replay` or sql."
            )
        if path.is_file():
            return path.parent.resolve() / path.name
        if name and path.is_dir():
            if not table_files(path):
                raise LabError(
                    f"{name!r} is a folder without data files. Give the path of a table."
                )
            return path.resolve()
        if name and path.exists():
            raise LabError(f"{name!r} is not an ordinary file. Give the path of a data file.")
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise LabError(f"Cannot reach {name!r}: {cause}. Check the path.") from None
    raise LabError(f"There is no file or dataset {name!r}. {_nearest(name, path)}")


def _nearest(name: str, path: Path) -> str:
    if name.isdecimal():
        return f"For the OpenML task, give openml:{name}."
    known = [entry.name for entry in catalogue.BUILT_IN + catalogue.TASKS]
    choices = {sibling.casefold(): sibling for sibling in (*known, catalogue.SUITE_NAME)}
    if os.access(path.parent, os.R_OK) and path.parent.is_dir():
        for sibling in path.parent.iterdir():
            if sibling.name.lower().endswith(FILE_SUFFIXES):
                choices[sibling.name.casefold()] = str(Path(name).parent / sibling.name)
    if nearest := get_close_matches(path.name.casefold(), choices, n=1, cutoff=0.75):
        return f"Did you mean {choices[nearest[0]]!r}?"
    return "Check the path, or see the names in `labconsole datasets`."
