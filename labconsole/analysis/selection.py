"""The tables, figures and formats that a user asks for, beyond those of the default report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from labconsole.errors import LabError, suggest

_ALL = "all"
_TABLE_FORMATS, _FIGURE_FORMATS = ("csv", "md", "tex"), ("svg", "pdf", "png")


@dataclass(frozen=True)
class Extras:
    """Each field is the option of `labconsole report` with the same name."""

    tables: tuple[str, ...] = ()
    figures: tuple[str, ...] = ()
    formats: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in self.formats:
            if name not in (*_TABLE_FORMATS, *_FIGURE_FORMATS, _ALL):
                raise LabError(
                    f"A report has no format {name!r}. "
                    "Give --formats tex or md for tables, pdf or png for figures, or all."
                )

    @property
    def table_formats(self) -> list[str]:
        return self._formats(_TABLE_FORMATS)

    @property
    def figure_formats(self) -> list[str]:
        return self._formats(_FIGURE_FORMATS)

    def _formats(self, known: Sequence[str]) -> list[str]:
        """The first format is always made."""
        return [known[0], *(name for name in known[1:] if {name, _ALL} & set(self.formats))]


def split_names(lists: Iterable[str]) -> tuple[str, ...]:
    """Takes names in any letter case, alone or in lists with commas."""
    return tuple(",".join(lists).lower().replace(",", " ").split())


def select(wanted: Sequence[str], names: Sequence[str], noun: str) -> set[str]:
    """Gives the wanted ones of `names`. A name's first words, such as `ranks`, ask for it too."""
    selected = set(names) if _ALL in wanted else set()
    for start in sorted(set(wanted) - {_ALL}):
        matches = {name for name in names if f"{name}_".startswith(f"{start}_")}
        if not matches:
            raise LabError(f"These sessions have no {noun} {start!r}. {suggest(start, names)}")
        selected |= matches
    return selected
