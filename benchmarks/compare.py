"""`labconsole compare` on the emulated meter: what it can tell apart, and what it costs."""

import shlex
import subprocess
import sys
import tempfile
import time

from benchmarks.common import Targets, is_quick, run_command
from labconsole.session.reader import open_sessions

ROUNDS = 18  # the target allows 40, which would take a quarter of an hour


def loop(steps: int) -> str:
    """A fixed amount of work, so its time and energy vary as the machine does."""
    return shlex.join([sys.executable, "-IS", "-c", f"for _ in range({steps}): pass"])


def seconds_of(command: str) -> float:
    began = time.perf_counter()
    subprocess.run(command, shell=True, check=True)
    return time.perf_counter() - began


def one_second_and_five_percent_more() -> tuple[str, str]:
    start = min(seconds_of(loop(0)) for _ in range(5))
    step = (min(seconds_of(loop(20_000_000)) for _ in range(3)) - start) / 20_000_000
    return loop(round((1 - start) / step)), loop(round((1.05 - start) / step))


def own_cost_ms(folder: str, rounds: int) -> float:
    """From the start of one `true` to the next, with a decision on precision after every round."""
    options = ("--repeats", 2, "--precision", "0.0001%", "--max-repeats", rounds)
    path = f"{folder}/cost.duckdb"
    run_command("compare", "true", "true", *options, "--meter", "emulated", "--session", path)
    with open_sessions([path]) as sessions:
        [(cost,)] = sessions.query(
            "SELECT (max(t_start) - min(t_start)) / (count(*) - 1) FROM phases WHERE billed"
        ).rows
    return 1000 * float(cost)


def main() -> None:
    quick, targets = is_quick(__doc__), Targets()
    tries, most = (1, 3) if quick else (10, ROUNDS)
    with tempfile.TemporaryDirectory() as folder:
        targets.at_most("own cost a measured command", own_cost_ms(folder, 5 * most), 50, " ms")
        commands, found = one_second_and_five_percent_more(), 0
        options = ("--repeats", most, "--idle", 0, "--meter", "emulated")
        for _ in range(tries):
            row = run_command("compare", *commands, *options, "--format=json", cwd=folder).rows()[1]
            found += row["verdict"] == "higher"
            print(
                "{verdict} after {runs} rounds: {ratio:.3f}".format(**row),
                "({ratio_low:.3f} to {ratio_high:.3f})".format(**row),
                flush=True,
            )
    targets.at_least(f"tries of {tries} that find 5% within {most} rounds", found, 0.9 * tries)
    targets.finish()


if __name__ == "__main__":
    main()
