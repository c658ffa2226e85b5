"""Sparing the collector an import's objects leaves the user's own settings as they were."""

import subprocess
import sys

import pytest

SCRIPT = """
import gc, sys
import labconsole
if sys.argv[1] == "frozen":
    gc.freeze()
thresholds, mine = gc.get_threshold(), gc.get_freeze_count() > 1000
labconsole.record
assert gc.get_threshold() == thresholds
assert (gc.get_freeze_count() > 1000) == mine
"""


@pytest.mark.parametrize("state", ["frozen", "usual"])
def test_an_import_from_python_neither_freezes_nor_unfreezes(state):
    subprocess.run([sys.executable, "-c", SCRIPT, state], check=True)
