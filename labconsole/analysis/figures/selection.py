"""The figures and formats that a user asks for, beyond those that every report has."""

from collections.abc import Sequence
from dataclasses import dataclass

from labconsole.errors import LabError, suggest

_ALL = "all"
_FORMATS = ("pdf", "png", "svg")


@dataclass(frozen=True)
class FigureOptions:
    """Each field is the option of `labconsole report` with the same name."""

    figures: tuple[str, ...] = ()
    formats: tuple[str, ...] = ()

    @classmethod
    def parse(cls, figures: Sequence[str], formats: Sequence[str]) -> "FigureOptions":
        """Takes names in any letter case, alone or in lists with commas."""
        options = cls(_split(figures), _split(formats))
        for name in options.formats:
            if name not in _FORMATS:
                raise LabError(f"Figures cannot be saved as {name!r}. Give --formats pdf or png.")
        return options

    def select(self, names: Sequence[str]) -> set[str]:
        """Gives the requested ones of `names`. A name's start, such as `ranks`, requests it too."""
        selected = set(names) if _ALL in self.figures else set()
        for wanted in sorted(set(self.figures) - {_ALL}):
            matches = {name for name in names if f"{name}_".startswith(f"{wanted}_")}
            if not matches:
                raise LabError(
                    f"These sessions have no figure {wanted!r}. {suggest(wanted, names)}"
                )
            selected |= matches
        return selected


def _split(lists: Sequence[str]) -> tuple[str, ...]:
    return tuple(",".join(lists).lower().replace(",", " ").split())
