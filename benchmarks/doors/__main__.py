"""Time the chosen rows, check their targets and print the figures as a Markdown table."""

import argparse
import compileall
import math
import os
import tempfile
from collections.abc import Callable

from benchmarks import doors
from benchmarks.common import Targets
from benchmarks.doors import deployed, networks, readers, runs, segments, starting, stored
from benchmarks.doors.rig import ROOT, Cost, Door, script

AREAS = {
    area.__name__.rpartition(".")[2]: area.DOORS
    for area in (segments, starting, readers, networks, runs, stored, deployed)
}
HEADER = """
| Row | Size | CPU seconds | The peer's | Ratio | MB | The peer's | Missed |
|---|--:|--:|--:|--:|--:|--:|---|"""


def least(side: Callable[[int], Cost], size: int, tries: int) -> Cost:
    return min(side(size) for _ in range(tries))


def cost_in_release(door: Door, size: int, release: str) -> Cost:
    os.environ["DOORS_CODE"] = release
    try:
        return least(door.ours, size, door.tries)
    finally:
        del os.environ["DOORS_CODE"]


def time_door(door: Door, targets: Targets, release: str | None) -> list[str]:
    """Check a row's targets at each size, and return its lines of the table."""
    if door.missing:
        print(f"        {door.name} is skipped: {door.missing}", flush=True)
        return []
    has_target = door.seconds or door.milliseconds_each or door.share_of_release
    ratio_target = door.ratio or (None if has_target else 2)
    lines, usual = [], None
    for size in (door.size, 10 * door.size) if door.size else (1,):
        ours, peer = (least(side, size, door.tries) for side in (door.ours, door.peer))
        ratio = ours.seconds / peer.seconds
        checks = [
            ("time", ratio, ratio_target, "x"),
            ("time", ours.seconds, door.seconds, " s"),
            ("memory", ours.megabytes / peer.megabytes, 2, "x"),
            ("memory", ours.megabytes, door.megabytes, " MB"),
        ]
        if usual and door.size:
            added = 1e3 * (ours.seconds - usual.seconds) / (size - door.size)
            checks.append(("time for one more", added, door.milliseconds_each, " ms"))
        elif door.share_of_release and release:
            share = ours.seconds / cost_in_release(door, size, release).seconds
            checks.append(("time against 0.1.0", share, door.share_of_release, "x"))
        usual, missed = ours, []
        for name, value, target, unit in checks:
            if target and not math.isnan(value):
                targets.at_most(f"{door.name}, {size:,}, {name}", value, target, unit)
                if value > target:
                    missed.append(f"{name}: {value:.3g}{unit} for {target:g}{unit}")
        peer_megabytes = "" if math.isnan(peer.megabytes) else f"{peer.megabytes:.0f}"
        lines.append(
            f"| `{door.name}` | {f'{size:,}' if door.size else ''} | {ours.seconds:.3g} "
            f"| {peer.seconds:.3g} | {ratio:.2f} | {ours.megabytes:.0f} | {peer_megabytes} "
            f"| {'; '.join(missed)} |"
        )
        print(f"        {lines[-1]}", flush=True)
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=doors.__doc__)
    rows = [(area, door) for area in AREAS for door in AREAS[area]]
    names = [*AREAS, *(door.name for _, door in rows)]
    parser.add_argument(
        "--rows", nargs="+", choices=names, default=names, metavar="ROW", help=", ".join(names)
    )
    parser.add_argument("--release", type=os.path.abspath, help="a checkout of 0.1.0, to compare")
    options, targets, lines = parser.parse_args(), Targets(), [HEADER]
    for package in ("labconsole", "benchmarks"):  # Installed code has its bytecode.
        compileall.compile_dir(ROOT / package, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_STATE_HOME"] = folder
        script(starting.recording)  # A first use fills the caches.
        for area, door in rows:
            if area in options.rows or door.name in options.rows:
                lines += time_door(door, targets, options.release)
    print(*lines, sep="\n")
    targets.finish()


if __name__ == "__main__":
    main()
