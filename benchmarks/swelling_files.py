"""Small files that unpack to gigabytes: how soon each is refused, and in how much memory."""

import os
import subprocess
import sys
import time

from benchmarks.common import LABCONSOLE, SHARED, Targets, is_quick

FILES = ("swells.csv.gz", "swells.parquet", "swells.xlsx")


def main() -> None:
    names = FILES[:1] if is_quick(__doc__) else FILES
    targets = Targets()
    for name in names:
        began = time.perf_counter()
        command = [*LABCONSOLE, "datasets", str(SHARED / "faults" / name)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
            said = child.stderr.read()
            _, child.returncode, usage = os.wait4(child.pid, 0)
        if "limit" not in said:
            sys.exit(f"{name} met no limit: {said}")
        targets.at_most(f"{name} refused in", time.perf_counter() - began, 3, " s")
        targets.at_most(f"{name} peak memory", usage.ru_maxrss * 1024 / 1e6, 500, " MB")
    targets.finish()


if __name__ == "__main__":
    main()
