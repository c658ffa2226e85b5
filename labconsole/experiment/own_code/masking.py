"""These functions mask the secrets in a command line, since sessions and reports are shared.

It goes by names, so a secret under an innocent name, or with no name, is not found.
"""

import re
import shlex
from collections.abc import Sequence

MASK = "***"

# A name is secret if its last word is one of these. `--max-tokens` and `--key-file` are not.
_SECRET_WORDS = re.compile(
    r"key|pass|pw|pwd|pat|auth|authorization|bearer|cookie|credentials?|creds|sig|signature"
    r"|\w*(token|secret|password|passwd|passphrase|apikey|accesskey|privatekey|secretkey)"
)
_SECRET_ANYWHERE = {"secret", "password", "passwd"}
_LOCATIONS = {"file", "path", "dir", "stdin", "env"}
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

_SHELL_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\;|&<>()])+""", re.DOTALL)
_OPTION = re.compile(r"--?[A-Za-z][\w.-]*")
_ASSIGNMENT = re.compile(r"([\w.+-]+)=(.+)", re.DOTALL)
_USER_OPTIONS = {"-u", "--user", "--proxy-user"}  # as in curl: NAME:PASSWORD
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)(?!\d+/)[^\s'\"?#]+(?=@)")
_URL_TOKEN = re.compile(r"(https?://)[\w-]{20,}(?=@)")
# Inside one argument: a query string, a header, JSON, or code.
_INNER_PAIR = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]+)["']?(?:=|\s*:(?!//)\s*)(?:(?i:bearer|basic|token) )?"""
)
_INNER_VALUE = re.compile(r"""(["']).*?\1|[^\s"'&;,)}]+""")


def is_secret(name: str) -> bool:
    words = [word.lower() for word in _WORDS.findall(name)]
    if not words or words[0] == "no" or words[-1] in _LOCATIONS:
        return False
    return bool(_SECRET_WORDS.fullmatch(words[-1]) or _SECRET_ANYWHERE.intersection(words))


def masked_arguments(arguments: Sequence[str]) -> str:
    """Return a program and its arguments as one masked line for a shell."""
    return masked_command(shlex.join(arguments))


def masked_command(command: str) -> str:
    """Mask a shell's command line. Whatever holds no secret stays as it was typed."""
    previous = ""

    def mask(found: re.Match[str]) -> str:
        nonlocal previous
        word = "".join(shlex.split(found[0]))
        masked, previous = _masked_word(word, previous), word
        if masked == word:
            return found[0]
        plain = masked.replace(MASK, "x")
        return masked if shlex.quote(plain) == plain else shlex.quote(masked)

    return _SHELL_WORD.sub(mask, command)


def _masked_word(word: str, previous: str) -> str:
    if _OPTION.fullmatch(previous) and not word.startswith("--"):
        if is_secret(previous):
            return MASK
        if previous in _USER_OPTIONS and re.fullmatch(r"[^\s:/]*:[^/].*", word):
            return f"{word.partition(':')[0]}:{MASK}"
    if assigned := _ASSIGNMENT.fullmatch(word):
        name, value = assigned.groups()
        if is_secret(name):
            return f"{name}={MASK}"
        if name in _USER_OPTIONS:
            return f"{name}={_masked_word(value, name)}"
    word = masked_text(word)
    # An argument with spaces may be a command itself, as after `sh -c` or `ssh host`.
    return masked_command(word) if re.search(r"\s-", word) else word


def masked_text(text: str) -> str:
    """Mask URL passwords and `name=value` pairs in free text, such as an error's message."""
    text = _URL_TOKEN.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1{MASK}", text))
    parts, copied = [], 0
    for pair in _INNER_PAIR.finditer(text):
        value = is_secret(pair["name"]) and _INNER_VALUE.match(text, pair.end())
        if value and pair.start() >= copied and not value[0].startswith(MASK):
            quote = value[1] or ""
            parts += [text[copied : pair.end()], quote, MASK, quote]
            copied = value.end()
    return "".join(parts) + text[copied:]
