"""Damages a session at random and reads it. Anything but a result or a `LabError` is a fault.

For a longer search: python -m tests.session.fuzz SECONDS [SESSION]
"""

import io
import random
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout, suppress
from itertools import count
from pathlib import Path

import duckdb

from labconsole.cli.replay import print_replay
from labconsole.errors import LabError
from labconsole.session.live.history import SessionHistory
from labconsole.session.reading.playback import read_events
from labconsole.session.reading.reader import open_sessions
from labconsole.session.writing.start import bookmark_of
from tests.session.written import write_every_kind

VALUES = {
    "VARCHAR": ["''", "'{}'", "'[1]'", "'{\"cpu\": 3}'", "chr(27)", "'idle'", "'tune'", "'1e999'"],
    "DOUBLE": ["0", "-1", "'nan'", "'inf'", "1e308", "-1e-7"],
    "BOOLEAN": ["true", "false"],
    "BIGINT": ["0", "-1", "1", "9223372036854775807", "90000000000000000"],
    "INTEGER": ["0", "-1", "1", "2", "2147483647"],
}


def change_rows(path, chance):
    with duckdb.connect(path) as file:
        columns = file.sql(
            "SELECT table_name, column_name, data_type FROM duckdb_columns JOIN duckdb_tables "
            "USING (table_name) WHERE estimated_size > 0 ORDER BY ALL"
        ).fetchall()
        for table, column, kind in chance.sample(columns, chance.randint(1, 4)):
            value = chance.choice(["NULL", *VALUES.get(kind, ())])
            some = f"hash(rowid + {chance.randrange(99)}) % {chance.choice([1, 2, 5])} = 0"
            changes = [
                *[f'UPDATE {table} SET "{column}" = {value} WHERE {some}'] * 8,
                f"DELETE FROM {table} WHERE {some}",
                f"INSERT INTO {table} FROM {table} WHERE {some}",
                f'ALTER TABLE {table} ALTER "{column}" TYPE VARCHAR',
            ]
            with suppress(duckdb.Error):
                file.execute(chance.choice(changes))


def change_bytes(path, chance):
    content = bytearray(path.read_bytes())
    start = chance.randrange(len(content))
    content[start : start + 64] = chance.randbytes(chance.choice([0, 64, 64]))
    path.write_bytes(content)


def try_one(original, folder, chance):
    path = Path(shutil.copy(original, folder / "damaged.duckdb"))
    chance.choices([change_rows, change_bytes], [9, 1])[0](path, chance)
    try:
        with open_sessions([path]) as sessions:
            bookmark_of(sessions)
            history = SessionHistory()
            for event in read_events(sessions):
                history.add(event)
            history.abandon()
            [totals.row for totals in history.at().results]
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            print_replay(path, "table", 1.0)
    except LabError as error:
        assert "\n" not in str(error)
        return "refused"
    return "read"


def main(seconds, session=None):
    outcomes, deadline = Counter(), time.monotonic() + float(seconds)
    with tempfile.TemporaryDirectory() as name:
        original = session or write_every_kind(Path(name, "original.duckdb"))
        for seed in count(random.randrange(10**9)):
            try:
                outcomes[try_one(original, Path(name), random.Random(seed))] += 1
            except Exception:
                outcomes["fault"] += 1
                print(f"Seed {seed}: {traceback.format_exc(-2)}", flush=True)
            if time.monotonic() > deadline:
                break
    print(dict(outcomes))
    sys.exit(bool(outcomes["fault"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
