"""A stored command line keeps what is known to be safe, and a digest of every other word.

No list of secret options is complete, so the list is of the safe words: programs, paths that
exist, the names of options and variables, and plain numbers.
"""

import os
import re
import shlex
from pathlib import Path

from labconsole.privacy.masking import hidden, holds_secret, is_plain_number, is_secret

# A quote that is never closed takes the rest of the line.
_WORD = re.compile(
    r"""(?:'[^']*(?:'|$)|"(?:\\.|[^"\\])*(?:"|\\?$)|\\.?|[^\s'"\\;|&<>()])+""", re.DOTALL
)
_STARTS_A_COMMAND = re.compile(r"[;|\n]|(?<![<>])&(?!>)|\$\(")
_OPTION = re.compile(r"--?[A-Za-z]|--(?:[a-z][a-z_.-]*\d{0,2})?|-")
_ASSIGNMENT = re.compile(r"(--[a-z][a-z_.-]*|[a-z_.]+|[A-Z][A-Z_]*)=(.+)", re.DOTALL)
_VARIABLE = re.compile(r"\$\{?[A-Z_]+\}?|\$")
_PROGRAM = re.compile(r"(?:\./)?[\w.+-]{1,40}")
_SCRIPT = re.compile(r"[\w./-]+\.(?:py|sh|csv|txt|toml|yaml|json|parquet)")


def masked_command(line: str, *, elsewhere: bool = False) -> str:
    """`elsewhere` is for a line that ran in another folder, where files go by their suffixes."""
    previous, end, expects_program = "", 0, True

    def mask(match: re.Match[str]) -> str:
        nonlocal previous, end, expects_program
        if "<<" not in line[:end]:  # The lines of a here-document are no commands.
            expects_program |= bool(_STARTS_A_COMMAND.search(line, end, match.start()))
        word, before, is_program = match[0], previous, expects_program
        previous, end = word, match.end()
        assigned = _ASSIGNMENT.fullmatch(word)
        expects_program = is_program and bool(assigned)
        # An output file exists only once the line has run, and must read alike before and after.
        is_named = is_program or line[: match.start()].rstrip().endswith(">")
        if _OPTION.fullmatch(word) or (
            is_named and _PROGRAM.fullmatch(word) and not holds_secret("", word)
        ):
            return word
        if assigned:
            return f"{assigned[1]}={_masked_value(assigned[1], assigned[2], elsewhere)}"
        if glued := re.fullmatch(r"(-[A-Za-z])(.+)", word, re.DOTALL):  # as in `mysql -pSECRET`
            return glued[1] + _masked_value(glued[1], glued[2], elsewhere)
        return _masked_value(before if _OPTION.fullmatch(before) else "", word, elsewhere)

    return _WORD.sub(mask, line)


def _masked_value(name: str, word: str, elsewhere: bool) -> str:
    if _VARIABLE.fullmatch(word.strip('"')) or word == "***":
        return word
    if is_secret(name):
        return hidden(word)
    if is_plain_number(word):
        return word
    try:
        path = os.path.expanduser("".join(shlex.split(word)))  # noqa: PTH111
    except ValueError:
        return hidden(word)
    if not (os.path.lexists(path) or (elsewhere and _SCRIPT.fullmatch(path))):
        return hidden(word)
    if not path.startswith("/") or path.startswith("/dev/"):
        return word
    if Path(path).is_relative_to(Path.cwd()):
        return shlex.quote(os.path.relpath(path))
    # The digest tells /a/bin/python from /b/bin/python.
    return f"{hidden(path)}/{shlex.quote(Path(path).name)}"
