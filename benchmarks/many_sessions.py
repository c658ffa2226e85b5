"""`sql` over many small sessions: 100 of them, and 1,000 against that.

Each is a copy of one real run of `linear` on `digits`. The time is that of the whole command.
"""

import shutil
import tempfile
from pathlib import Path

from benchmarks.common import Targets, Usage, is_quick, run_command


def query_over(original: Path, count: int, tries: int) -> Usage:
    folder = original.with_name(str(count))
    folder.mkdir()
    for number in range(count):
        shutil.copy(original, folder / f"{number}.duckdb")
    arguments = ("sql", "select * from results", folder, "--format", "json")
    best = min(run_command(*arguments) for _ in range(tries))
    assert len({row["session"] for row in best.rows()}) == count
    shutil.rmtree(folder)
    return best


def main() -> None:
    few = 10 if is_quick(__doc__) else 100
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        original = Path(folder, "one.duckdb")
        run_command("run", "digits", "--models", "linear", "--idle", 0, "--session", original)
        some, many = query_over(original, few, 3), query_over(original, 10 * few, 1)
    targets.at_most(f"{few} sessions", some.seconds, 3, " s")
    name = f"{10 * few:,} sessions ({many.seconds:.1f} s, {many.gigabytes:.2f} GB) against that"
    targets.at_most(name, many.seconds / some.seconds, 12, "x")
    targets.finish()


if __name__ == "__main__":
    main()
