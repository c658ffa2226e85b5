"""`make run` on a copy of the set-up files, with a Python whose pip installs nothing."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")

# Runs a script on the real Python, which first pretends to have the fault in $FAULT.
PYTHON = f"""#!{sys.executable} -S
import ctypes, os, runpy, shutil, sys
fault, arguments = os.environ["FAULT"], [each for each in sys.argv[1:] if each != "-u"]
if arguments[0] == "-c":
    sys.exit(0)
if arguments[:2] == ["-m", "venv"]:
    shutil.rmtree(arguments[-1], ignore_errors=True)
    os.makedirs(arguments[-1] + "/bin")
    sys.exit(not shutil.copy(__file__, arguments[-1] + "/bin/python"))
if arguments[0] == "-m":
    print(*arguments[1:], file=open("commands.log", "a"))
    if "--editable" in arguments and fault != "offline":
        os.symlink(shutil.which("true"), "fresh")
        os.replace("fresh", os.path.dirname(__file__) + "/labconsole")
    sys.exit(fault == "offline")
def missing(name):
    raise OSError(name)
ctypes.CDLL = missing if fault == "libgomp" else str
if fault == "old":
    sys.version_info = (3, 10, 12)
if fault == "venv":
    sys.modules["ensurepip"] = None
sys.executable, sys.argv = __file__, arguments
runpy.run_path(arguments[0], run_name="__main__")
"""


@pytest.fixture(autouse=True)
def clone():
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, name)
    shutil.copytree(ROOT / "scripts", "scripts")
    Path("python").write_text(PYTHON)
    Path("python").chmod(0o755)


def make(*arguments, fault=""):
    """Whether it worked, what it said, and the commands that reached pip and pytest."""
    log = Path("commands.log")
    log.write_text("")
    done = subprocess.run(
        ["make", f"PYTHON={Path('python').resolve()}", *arguments],
        env={"PATH": os.environ["PATH"], "FAULT": fault},
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr
    return done.returncode == 0, done.stdout + done.stderr, log.read_text().splitlines()


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("old", "needs Python 3.11 or later, and this is 3.10"),
        ("venv", "-venv`"),
        ("libgomp", "apt install libgomp1"),
        ("offline", "run make again"),
    ],
)
def test_a_failed_try_says_why_and_the_second_works(fault, said):
    worked, output, _ = make("run", fault=fault)
    assert not worked
    assert said in output
    assert Path(".venv").exists() == (fault == "offline")
    assert make("run")[0]


def test_a_missing_python_is_named():
    assert "There is no python9" in make("run", "PYTHON=python9")[1]


def test_the_size_is_stated_progress_is_shown_and_it_installs_once():
    worked, output, [command] = make("run")
    assert worked
    assert all(words in output for words in ("6 GB", "TORCH=cpu", "TORCH=cu126"))
    assert "--quiet" not in command
    assert make("run")[2] == []


@pytest.mark.parametrize("remains", ["too old", "gone"])
def test_a_broken_environment_is_made_again(remains):
    assert make("run")[0]
    Path(".venv/bin/python").unlink()
    if remains == "too old":
        Path(".venv/installed").unlink()
        Path(".venv/bin/python").symlink_to(shutil.which("false"))
    worked, output, commands = make("run")
    assert worked
    assert "made again" in output
    assert len(commands) == 1


def test_a_build_of_torch_is_installed_first_and_then_kept():
    for build in ("cpu", "cu126", "cpu"):
        worked, _, [torch, rest] = make("run", f"TORCH={build}")
        assert worked
        assert " torch==" in torch
        assert torch.endswith(f"/whl/{build}")
        assert "--editable" in rest
        assert ("nvidia-nccl" in Path(".venv/pins-used.txt").read_text()) == (build == "cpu")
        assert make("run")[2] == make("run", f"TORCH={build}")[2] == []
    assert "no build of PyTorch" in make("run", "TORCH=gpu")[1]


def test_the_steps_of_ci_work_on_a_fresh_clone():
    assert make(".venv/bin/python")[::2] == (True, [])
    worked, _, [install, _, tests] = make("test")
    assert worked
    assert "dev" in install
    assert tests.startswith("pytest")


def test_both_ends_of_the_ranges_are_tested():
    worked, _, commands = make("test-versions", "KEEP=torch")
    assert worked
    assert [command.split()[0] for command in commands] == ["pip", "pytest"] * 2
    lowest, newest = (Path(f"build/{end}/pins.txt").read_text() for end in ("lowest", "newest"))
    assert newest.startswith("torch==")
    assert newest in Path("constraints.txt").read_text()
    assert lowest.count("torch==") == 1
    for name, _, version in (pin.partition("==") for pin in lowest.split()[1:]):
        assert f">={version}" in Path("pyproject.toml").read_text().split(f'"{name}')[1]
    assert len(lowest.split()) > 20
