"""`labconsole compare` on the emulated meter: what it can tell apart, and what it costs."""

import argparse
import shlex
import subprocess
import sys
import tempfile
import time

from benchmarks.common import Targets, run_command
from labconsole.session.reading.reader import open_sessions

ROUNDS = 40


def loop(steps: int) -> str:
    """A fixed amount of work, so its time and energy vary as the machine does."""
    return shlex.join([sys.executable, "-IS", "-c", f"for _ in range({steps}): pass"])


def spin(seconds: float) -> str:
    """A fixed CPU time, so the emulated energy is known however the machine's speed varies."""
    code = f"import time\nwhile time.process_time() < {seconds}: pass"
    return shlex.join([sys.executable, "-IS", "-c", code])


def seconds_of(command: str) -> float:
    began = time.perf_counter()
    subprocess.run(command, shell=True, check=True)
    return time.perf_counter() - began


def one_second_and_five_percent_more() -> tuple[str, str]:
    start = min(seconds_of(loop(0)) for _ in range(5))
    step = (min(seconds_of(loop(20_000_000)) for _ in range(3)) - start) / 20_000_000
    return loop(round((1 - start) / step)), loop(round((1.05 - start) / step))


def own_cost_ms(folder: str, rounds: int) -> float:
    """From the start of one `true` to the next, with a decision on precision after every round.

    It includes the search for the command's descendants, and the reading of its output.
    """
    options = ("--repeats", 2, "--precision", "0.0001%", "--max-repeats", rounds, "--warmup", 0)
    path = f"{folder}/cost.duckdb"
    run_command("compare", "true", "true", *options, "--meter", "emulated", "--session", path)
    with open_sessions([path]) as sessions:
        [(cost,)] = sessions.query(
            "SELECT (max(t_start) - min(t_start)) / (count(*) - 1) FROM phases WHERE billed"
        ).rows
    return 1000 * float(cost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small trial that proves nothing")
    parser.add_argument("--fixed", choices=("work", "time"), default="work", help="of a command")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    given, targets = parser.parse_args(), Targets()
    tries, most = (1, 3) if given.quick else (10, given.rounds)
    with tempfile.TemporaryDirectory() as folder:
        targets.at_most("own cost a measured command", own_cost_ms(folder, 5 * most), 50, " ms")
        by_time, found = given.fixed == "time", 0
        commands = (spin(1), spin(1.05)) if by_time else one_second_and_five_percent_more()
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
