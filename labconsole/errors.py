"""labconsole expects these errors, as opposed to bugs."""

import shlex
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from labconsole.text import printable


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


class Undecided(LabError):
    """A file can be taken in several ways. Each answer has its purpose and its options."""

    def __init__(
        self, cause: str, *answers: tuple[str, Mapping[str, Any]], source: str = ""
    ) -> None:
        self.cause, self.answers, self.source = cause, answers, source
        ways = ", or ".join(f"{as_flags(options)} {purpose}" for purpose, options in answers)
        super().__init__(printable(f"{cause} Give {ways}." if answers else cause))


def as_flags(options: Mapping[str, Any]) -> str:
    """Return an answer as it is typed. It adds only the last item to an option that is a list."""
    words = []
    for key, value in options.items():
        flag, last = key.replace("_", "-"), value[-1] if isinstance(value, tuple) else value
        switch = f"--{flag}" if last else f"--no-{flag}"
        words.append(switch if isinstance(last, bool) else f"--{flag} {shlex.quote(last)}")
    return " ".join(words)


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
