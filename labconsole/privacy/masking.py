"""These functions mask secrets in settings, and in free text such as an error's message."""

import os
import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from labconsole.privacy.digests import digest

Value = TypeVar("Value")

MASK = "***"

# A name is secret if its last word is one of these. `--max-tokens` and `--key-file` are not.
_SECRET_WORDS = re.compile(
    r"key|pass|pw|pwd|pat|auth|authorization|bearer|cookie|credentials?|creds|sig|signature"
    r"|pin|dsn|login|webhook"
    r"|\w*(token|secret|password|passwd|passphrase|apikey|accesskey|privatekey|secretkey)"
)
_SECRET_ANYWHERE = {"secret", "password", "passwd"}
_LOCATIONS = {"file", "path", "dir", "stdin", "env"}
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NO_VALUE = {"", "none", "true", "false", "on", "off", "yes", "no", "auto"}
_SHORTEST_REMEMBERED = 4  # A shorter secret would be found inside other words and numbers.

_TORCH_INDEX = r"https://download\.pytorch\.org/whl/cu\d{3}`"  # Our own advice names it.
_URL = rf"(?<![\w+])(?!{_TORCH_INDEX})\w[\w+]*://[^\s'\"<>]*[^\s'\"<>.,;:)`]"
_EMAIL = r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}"
_TOKEN = r"\b(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20,}\b"
_SECRET_SHAPE = re.compile(rf"{_URL}|{_EMAIL}|{_TOKEN}|\b\d{{3}}-\d\d-\d{{4}}\b")
# A name and its value, as in a query string, a header, JSON or code.
_PAIR = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]+)["']?(?:\s*=\s*|\s*:(?!//)\s*)(?:(?i:bearer|basic|token) )?"""
)
_PAIR_VALUE = re.compile(r"""(["']).*?\1|[^\s"'&;,)}]+""")
# Python, pandas and scikit-learn quote a cell after these words.
_QUOTED_CELL = re.compile(
    r"(string to float:|with base \d+:|to parse string|unknown categories|unseen labels:"
    r"|time data|Could not convert|(?i:bearer))( +)[^\n]+"
)
# The folders of a path, but not those of a device. Within quotes they may hold spaces.
_FOLDERS = re.compile(
    r"""(?<=["'])(?:~|\.\.)?/(?!(?:dev|sys|proc)/)[^"'\n]+/"""
    r"""|(?<![^\s=:(\[,`])(?:~|\.\.)?/(?!(?:dev|sys|proc)/)(?:[^\s/"',;:]+/)+"""
)

_remembered: set[str] = set()


def is_secret(name: str) -> bool:
    words = [word.lower() for word in _WORDS.findall(name)]
    if not words or words[0] == "no" or words[-1] in _LOCATIONS:
        return False
    return bool(_SECRET_WORDS.fullmatch(words[-1]) or _SECRET_ANYWHERE.intersection(words))


def is_plain_number(word: str) -> bool:
    """Accept 30, 0.001, 4096 and 500000, but no number that could be a PIN."""
    if not re.fullmatch(r"[-+]?[\d_.]{1,12}(e[-+]?\d{1,3})?[%a-zA-Z]?", word):
        return False
    digits = re.sub(r"e.*|\D", "", word)
    return len(digits.strip("0")) <= 3 or int(digits).bit_count() == 1


def is_masked(value: object) -> bool:
    return isinstance(value, str) and value.startswith(MASK)


def holds_secret(name: str, value: object) -> bool:
    """Judge a setting or a variable by its name and by the shape of its value."""
    written = str(value)
    if written.lower() in _NO_VALUE or is_masked(written) or written.startswith(("/", "$SESSION")):
        return False
    if is_secret(name):
        return not is_plain_number(written) or "pass" in name.lower()
    return isinstance(value, str) and bool(_SECRET_SHAPE.search(value) or _unpaired(value) != value)


def hidden(secret: str) -> str:
    """Return the mask and a digest, so that two secrets still make two variants."""
    return MASK + digest(secret)


def masked_setting(name: str, value: Value) -> Value | str:
    """From now on `masked_text` also knows the secret, wherever a model repeats it."""
    if not holds_secret(name, value):
        return value
    _remembered.add(str(value))
    return hidden(str(value))


def shown_setting(name: str, value: str) -> str:
    """Return a setting as a variant's name has it, with no secret and no absolute path."""
    if value.startswith("/"):
        return f"{hidden(value)}/{Path(value).name}"
    return masked_setting(name, value)


def masked_text(text: str) -> str:
    """Mask known secrets, whatever looks like one, folders' names and the host's name."""
    variables = {value for name, value in os.environ.items() if holds_secret(name, value)}
    for secret in sorted(_remembered | variables, key=len, reverse=True):
        if len(secret) >= _SHORTEST_REMEMBERED:
            text = text.replace(secret, MASK)
    text = _QUOTED_CELL.sub(rf"\1\2{MASK}", _unpaired(_SECRET_SHAPE.sub(MASK, text)))
    with suppress(OSError, RuntimeError):  # These two may hold spaces, and stand without a file.
        for folder, short in ((Path.cwd(), "."), (Path.home(), "~")):
            if len(folder.parts) > 2:
                text = re.sub(rf"(?<![\w.]){re.escape(str(folder))}(?![\w-])", short, text)
    text = _FOLDERS.sub(_last_folders, text)
    host = re.escape(socket.gethostname())
    return re.sub(rf"(?<![\w./-]){host}(?![\w/-])", MASK, text) if len(host) > 2 else text


def without_cells(text: str, cells: Iterable[str]) -> str:
    """Mask these cells in an error. A traceback's indented lines are code, and stay."""
    quoted = [cell for cell in cells if len(cell) >= _SHORTEST_REMEMBERED and cell in text]
    any_cell = "|".join(map(re.escape, sorted(quoted, key=len, reverse=True)))
    pattern = rf'(?m)(^  File ".*(?:\n    .*)*)|(?<!\w)(?:{any_cell})(?!\w)'
    return re.sub(pattern, lambda match: match[1] or MASK, text) if quoted else text


def _last_folders(folders: re.Match[str]) -> str:
    """Keep only the place inside an installed package, by which a traceback is read."""
    inside = re.search(r".*/(?:site-packages/|(?=labconsole/))(.*)", folders[0])
    return f".../{inside[1] if inside else ''}"


def _unpaired(text: str) -> str:
    parts, copied = [], 0
    for pair in _PAIR.finditer(text):
        value = is_secret(pair["name"]) and _PAIR_VALUE.match(text, pair.end())
        if value and pair.start() >= copied and holds_secret(pair["name"], value[0].strip("\"'")):
            quote = value[1] or ""
            parts += [text[copied : pair.end()], quote, MASK, quote]
            copied = value.end()
    return "".join(parts) + text[copied:]
