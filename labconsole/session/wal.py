"""DuckDB's write-ahead log holds the latest commits of a file that was not closed.

A power cut can leave its end cut off or zeroed. DuckDB then either drops that end in silence or
refuses the whole file. This module measures the loss, and keeps the sound commits.
"""

import os
import re
import struct
from collections.abc import Callable
from itertools import count
from pathlib import Path

import duckdb

from labconsole.files import made_from, write_whole
from labconsole.session.files import wal_path

# The log is this header, then entries: a size, a checksum and that many bytes.
_HEADER = bytes.fromhex("640062650002ffff")
_ENTRY = struct.Struct("<QQ")
_COMMIT = bytes.fromhex("640064ffff")  # the entry that ends a commit


def read_log(path: Path) -> bytes:
    """Return the log of the session at `path`, or no bytes if it has none."""
    try:
        return wal_path(path).read_bytes()
    except FileNotFoundError:
        return b""


def open_sound_part(
    path: Path, log: bytes, attach: Callable[[], object], before_cutting: Callable[[], object]
) -> int:
    """Call `attach`, cutting the log back while DuckDB finds it corrupt. Return the bytes lost."""
    known_framing = log.startswith(_HEADER) or not log.startswith(_HEADER[:3])
    ends = _commit_ends(log)
    lost = len(log) - ends[-1] if known_framing else 0
    while True:
        try:
            attach()
        except duckdb.Error as error:
            corrupt = re.search(r"Corrupt WAL file: entry at byte position (\d+)", str(error))
            if not corrupt or not ends:
                raise
            before_cutting()
            kept = max(end for end in ends if end <= int(corrupt[1]))
            ends = [end for end in ends if end < kept]
            os.truncate(wal_path(path), kept)
            lost = len(log) - kept
        else:
            return lost


def keep_damaged(path: Path, log: bytes) -> Path:
    """Save the log beside its session, under a name that replaces nothing."""
    for number in count(1):
        kept = Path(f"{wal_path(path)}.damaged{f'-{number}' if number > 1 else ''}")
        if not os.path.lexists(kept):
            break
    with made_from(path):
        write_whole(kept, log)
    return kept


def _commit_ends(log: bytes) -> list[int]:
    """List the lengths at which the log holds only whole commits."""
    ends, position = [0], len(_HEADER)
    if not log.startswith(_HEADER):
        return ends
    ends.append(position)
    while position + _ENTRY.size <= len(log):
        size, _ = _ENTRY.unpack_from(log, position)
        position += _ENTRY.size + size
        if not size or position > len(log):
            break
        if size == len(_COMMIT) and log[position - size : position] == _COMMIT:
            ends.append(position)
    return ends
