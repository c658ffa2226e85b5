"""Checks the machine, makes a virtual environment and installs labconsole. `make` runs it.

It uses only the standard library and old syntax, so that an old Python can say that it is too old.
"""

import argparse
import ctypes
import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

OLDEST_PYTHON = (3, 11)
TORCH_BUILDS = "https://download.pytorch.org/whl/"
GB_WITH_CUDA, GB_WITHOUT = 6, 3


class Refusal(Exception):
    """The cause, then the fix."""


def succeeds(*command: object, quiet: bool = False) -> bool:
    output = subprocess.DEVNULL if quiet else None
    try:
        return subprocess.call([str(word) for word in command], stdout=output, stderr=output) == 0
    except OSError:
        return False


def check_python() -> None:
    version = "{}.{}".format(*sys.version_info)
    if sys.version_info < OLDEST_PYTHON:
        names = [f"python3.{minor}" for minor in range(OLDEST_PYTHON[1], 20)]
        found = [name for name in names if shutil.which(name)]
        fix = "Run" if found else "Install one, then run"
        raise Refusal(
            f"labconsole needs Python 3.11 or later, and this is {version}. "
            f"{fix} `make run PYTHON={(found or names)[0]}`."
        )
    if not all(map(importlib.util.find_spec, ("venv", "ensurepip"))):
        raise Refusal(
            f"Python {version} cannot make virtual environments here. "
            f"Run `sudo apt install python{version}-venv`, or your system's equivalent."
        )


def check_openmp() -> None:
    if sys.platform != "linux":
        return
    try:
        ctypes.CDLL("libgomp.so.1")
    except OSError:
        raise Refusal(
            "LightGBM needs the OpenMP library, libgomp, which is missing. "
            "Run `sudo apt install libgomp1`, or `sudo dnf install libgomp`."
        ) from None


def is_sound(venv: Path) -> bool:
    test = f"import sys, pip; sys.exit(sys.version_info < {OLDEST_PYTHON})"
    return succeeds(venv / "bin/python", "-c", test, quiet=True)


def make_venv(venv: Path) -> None:
    if venv.exists():
        print(f"{venv} is broken, or has a Python that is too old, so it is made again.")
    if not succeeds(sys.executable, "-m", "venv", "--clear", venv):
        raise Refusal(f"{venv} could not be made. Mend the cause above, and run make again.")


def announce(venv: Path, build: str) -> None:
    needed = GB_WITHOUT if build == "cpu" else GB_WITH_CUDA
    print(f"Installing into {venv}. It downloads and unpacks up to {needed} GB, in some minutes.")
    if not build:
        print(
            "Most of that is PyTorch for CUDA 13. Without an NVIDIA GPU, stop with Ctrl+C and run "
            f"`make run TORCH=cpu` ({GB_WITHOUT} GB). For a CUDA 12 driver, or a V100 or "
            "GTX 10xx, run `make run TORCH=cu126`."
        )
    free = shutil.disk_usage(venv).free / 1e9
    if free < needed:
        print(f"Only {free:.1f} GB are free on this disk, which may not be enough.")


def pip_install(venv: Path, *arguments: object) -> None:
    if not succeeds(venv / "bin/python", "-m", "pip", "install", *arguments):
        raise Refusal(
            "The install stopped. Mend the cause above, and run make again: "
            "it goes on with what has been downloaded."
        )


def install(venv: Path, pins_file: Path, extras: str, build: str) -> None:
    note = venv / "torch-build"
    installed = note.read_text() if note.exists() else ""
    pins = pins_file.read_text().splitlines()
    if build or not (venv / "bin/labconsole").exists():
        announce(venv, build or installed)
    if build and build != installed:
        torch = next((pin for pin in pins if pin.startswith("torch==")), "torch")
        pip_install(venv, "--force-reinstall", torch, "--index-url", TORCH_BUILDS + build)
        note.write_text(build)
        for stamp in venv.glob("installed*"):  # those of the build that has just been replaced
            stamp.unlink()
    if (build or installed).startswith("cu12"):  # such a torch names its own version of NCCL
        pins = [pin for pin in pins if not pin.startswith("nvidia-nccl-cu12")]
    used = venv / "pins-used.txt"
    used.write_text("\n".join(pins) + "\n")
    pip_install(venv, "--constraint", used, "--editable", f".[{extras}]" if extras else ".")
    # Importing imlp-lean compiles it. If that fails, its first run says why.
    succeeds(venv / "bin/python", "-c", "import labconsole.learners.lean.learner")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--venv", type=Path, default=Path(".venv"))
    parser.add_argument("--pins", type=Path, default=Path("constraints.txt"))
    parser.add_argument("--extras", default="")
    parser.add_argument("--torch", default="")
    parser.add_argument("--no-packages", action="store_true")
    options = parser.parse_args()
    if not re.fullmatch(r"|cpu|cu\d+|rocm[\d.]+", options.torch):
        raise Refusal(f"TORCH={options.torch} is no build of PyTorch. Give cpu, cu126 or the like.")
    sound = is_sound(options.venv)
    if not sound:
        check_python()
    check_openmp()
    if not sound:
        make_venv(options.venv)
    if not options.no_packages:
        install(options.venv, options.pins, options.extras, options.torch)


if __name__ == "__main__":
    try:
        main()
    except Refusal as refusal:
        sys.exit(str(refusal))
    except KeyboardInterrupt:
        sys.exit("\nStopped. Run make again to go on.")
