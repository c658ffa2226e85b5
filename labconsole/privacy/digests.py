"""A digest tells two values apart. Its salt is never shared, so no guess can be checked by it."""

import os
import socket
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

MACHINE_ID = "machine-[0-9a-f]{8}"  # This pattern matches what `this_machine` returns.


def digest(value: str, salt: bytes = b"") -> str:
    return f"{secret_number(value, salt):064x}"[:8]


def secret_number(value: str, salt: bytes = b"") -> int:
    """Return 256 bits that nobody can work out from the value without this user's salt."""
    import hmac

    from platformdirs import user_state_path

    salt = salt or _salt(user_state_path("labconsole") / "salt")
    return int.from_bytes(hmac.digest(salt, value.encode(errors="backslashreplace"), "sha256"))


def this_machine() -> str:
    """Return what a session stores in place of the host's name. It is the same for every user."""
    salt = b""
    with suppress(OSError):
        salt = Path("/etc/machine-id").read_bytes().strip()
    return f"machine-{digest(socket.gethostname(), salt)}"


def machine_of(host: str) -> str:
    """Translate a stored host, which in a session of 0.1.0 is the host's name."""
    return this_machine() if host == socket.gethostname() else host


@cache
def _salt(path: Path) -> bytes:
    """Without a folder to keep it in, a salt lasts as long as the process."""
    salt = os.urandom(32)
    with suppress(OSError):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:
                draft.write(salt)
                os.link(draft.name, path)  # Of two processes, the first one's salt stays.
    with suppress(OSError):
        return path.read_bytes() or salt
    return salt
