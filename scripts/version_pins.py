"""Prints pip constraints for one end of the ranges in pyproject.toml.

    python scripts/version_pins.py lowest|newest [PACKAGE ...]

The packages that are named keep their versions from constraints.txt.
"""

import re
import sys
import tomllib
from pathlib import Path


def pins(end: str, kept: set[str]) -> list[str]:
    usual = Path("constraints.txt").read_text().splitlines()
    chosen = [line for line in usual if line.partition("==")[0] in kept]
    if end == "newest":  # which is what pip takes by itself
        return chosen
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"].values()
    for requirement in (*project["dependencies"], *(each for extra in extras for each in extra)):
        bound = re.match(r"([\w.-]+).*?>=\s*([\w.]+)", requirement)
        if bound and bound[1] not in kept:
            chosen.append(f"{bound[1]}=={bound[2]}")
    return chosen


if __name__ == "__main__":
    print("\n".join(pins(sys.argv[1], set(sys.argv[2:]))))
