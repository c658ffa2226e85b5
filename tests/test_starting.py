"""What makes a start quick must change nothing else."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from labconsole.files import state_folder
from labconsole.session.writing import defining
from labconsole.session.writing.store import Store


@pytest.mark.parametrize("change", ["none", "damaged", "other views"])
def test_the_kept_empty_session_is_used_only_while_it_is_right(monkeypatch, change):
    made, create, creation = [], defining.create, defining.creation()
    monkeypatch.setattr(defining, "create", lambda connection: made.append(create(connection)))
    for name in ("first.duckdb", "second.duckdb"):
        monkeypatch.setattr(Store, "_empty_file", b"")  # This is how a new process finds it.
        Store.create(Path(name)).close()
        kept = state_folder("cache") / "empty-session"
        if change == "damaged":
            kept.write_bytes(kept.read_bytes()[:-1])
        if change == "other views":
            monkeypatch.setattr(
                defining, "creation", lambda: [*creation, "CREATE VIEW v AS SELECT 1"]
            )
    assert len(made) == (1 if change == "none" else 2)


def test_a_measured_command_does_not_inherit_the_ban_on_spinning():
    measure = ["measure", "--meter", "none", "--", "sh", "-c", "env > seen"]
    clean = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    subprocess.run([sys.executable, "-m", "labconsole", *measure], env=clean, check=True)
    assert "PATH=" in (seen := Path("seen").read_text())
    assert "OMP_WAIT_POLICY" not in seen
