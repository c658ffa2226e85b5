"""Outside code for a test: made in its folder, and forgotten after it."""

import sys
from pathlib import Path

import pytest

from labconsole.learners.plugins import importing


@pytest.fixture
def forget_outside_code(monkeypatch):
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    yield
    _forget_plugins()
    importing.as_learner.cache_clear()
    for module in ("nearest_mean", "own", "lab_models"):
        sys.modules.pop(module, None)


def install(monkeypatch, entry_points):
    package = Path("lab_models-1.0.dist-info")
    package.mkdir()
    (package / "METADATA").write_text("Name: lab-models\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(f"[labconsole.models]\n{entry_points}")
    monkeypatch.syspath_prepend(Path.cwd())
    _forget_plugins()


def _forget_plugins():
    importing.plugins.cache_clear()
