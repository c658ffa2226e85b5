"""labconsole expects these errors, as opposed to bugs."""

from collections.abc import Iterable
from difflib import get_close_matches


class LabError(Exception):
    """The user can put this right. The message is one line: the cause, then the fix.

    Examples
    --------
    >>> import labconsole
    >>> try:
    ...     labconsole.load_model("missing.npz")
    ... except labconsole.LabError as error:
    ...     "missing.npz" in str(error)
    True
    """


class Cancelled(BaseException):
    """This unwinds work that the user stopped. It is no `Exception`, so no library hides it."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """Return the fix for a mistyped name: the nearest choice, or else the first few."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    if not by_folded:
        return "There are none to choose from."
    names = list(by_folded.values())
    return f"Choose from {', '.join(names[:12])}{', ...' if len(names) > 12 else '.'}"
