"""Numbers and users' text, written the same way in every front end."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

UNKNOWN = "n/a"

# Leaves the alternate screen, shows the cursor, and ends mouse, focus, paste and key reports.
SAVE_TITLE, RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"
TERMINAL_RESET = f"{RESTORE_TITLE}\x1b[<u\x1b[?1049l\x1b[?25h\x1b[?7h" + "".join(
    f"\x1b[?{mode}l" for mode in (1000, 1003, 1004, 1006, 1015, 1016, 2004, 2048)
)

# Controls, line separators, the marks that reorder text, and halves of surrogate pairs.
_CONTROL_CHARACTERS = re.compile(
    r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def number(value: float | None, digits: int = 3) -> str:
    """At least `digits` significant digits, so that 0.004 J never reads as 0.00."""
    if value is None or math.isnan(value):
        return UNKNOWN
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:z.{digits}g}"
    rounded = float(f"{value:.{digits}g}")  # so that 0.9999 reads as 1 does
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(rounded))))
    return f"{value:,.{decimals}f}"


def score(value: float | None) -> str:
    """An accuracy, a loss or the like, to three decimals."""
    return UNKNOWN if value is None or math.isnan(value) else f"{value:z.3f}"


def r_squared(value: float | None) -> str:
    """As a score, but short far below 0, where a poor model can put it."""
    if value is None or math.isnan(value):
        return UNKNOWN
    return f"{value:z.3f}" if value > -100 else f"{value:.3g}"


def amount(value: float | None) -> str:
    """A figure in a target's own units, which may be of any size."""
    return number(value, 4)


def duration(seconds: float | None) -> str:
    if seconds is None or math.isnan(seconds):
        return UNKNOWN
    if seconds < 60:
        return f"{number(seconds)} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest:02d} s"
    return f"{minutes // 60} h {minutes % 60:02d} min"


def size(count: float | None) -> str:
    """A number of bytes, in decimal units."""
    if count is None or math.isnan(count):
        return UNKNOWN
    for unit, step in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= step:
            return f"{number(count / step)} {unit}"
    return f"{count:.0f} B"


def plural(count: int, noun: str, many: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def printable(text: str) -> str:
    """One line of text that cannot steer a terminal."""
    return _CONTROL_CHARACTERS.sub(lambda found: repr(found[0])[1:-1], text)


def printable_lines(text: str) -> str:
    """As `printable`, for text such as a traceback, whose lines are kept."""
    return "\n".join(map(printable, text.split("\n")))


def spreadsheet_row(cells: Iterable[object]) -> list[object]:
    """Cells for a CSV file, with a quote before any text that would be read as a formula."""
    return [_spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells]


def _spreadsheet_text(cell: str) -> str:
    formula = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    shown = "\r".join(map(printable_lines, cell.split("\r")))
    return f"'{shown}" if formula else shown


def listed(names: Iterable[object], most: int = 6) -> str:
    """Join names as "a, b and c", and cut the list short if it has more than `most`."""
    items = [str(name) for name in names]
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def natural(name: str) -> tuple[tuple[str | int, ...], str]:
    """Give a sort key that puts batch2 before batch10."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return tuple(int(part) if index % 2 else part for index, part in enumerate(parts)), name


def quoted(name: str, longest: int = 60) -> str:
    """Quote a user's name so that it fits in a one-line message."""
    return repr(name if len(name) <= longest else name[: longest - 3] + "...")


def quoted_list(names: Iterable[str]) -> str:
    return listed(map(quoted, names))


@lru_cache(maxsize=100_000)  # Each name of a wide table is asked for many times.
def words_of(name: str) -> str:
    """Returns a name as lower-case words, so that OrderDate and order_date are `order date`."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).casefold().strip()
