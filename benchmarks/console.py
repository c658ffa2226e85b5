"""The console in a real pseudo-terminal: how soon it answers, and how little it costs.

python -m benchmarks.console [--quick] [--only start|rest|training|keys|night]
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from contextlib import chdir
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import psutil
from platformdirs import user_state_path

from benchmarks.common import LABCONSOLE, Targets
from benchmarks.pseudo_terminal import Terminal
from labconsole.experiment.plan.plan import DEFAULT_MODELS, Plan
from labconsole.power.settings import MeterSettings
from labconsole.session.files import list_sessions
from labconsole.session.reading.reader import open_sessions
from labconsole.tui.choose.choices import FIRST_PLAN, Choices
from labconsole.tui.choose.preferences import Preferences

SIZE = (200, 60)  # the costliest to draw


def console(
    *arguments: str,
    dataset: str = "digits",
    models: tuple[str, ...] = DEFAULT_MODELS,
    seeds: int = 1,
    meter: str = "estimate",
) -> Terminal:
    plan = Plan((dataset,), models, tuple(range(42, 42 + seeds)))
    return opened(plan, {}, *arguments, meter=meter)


def opened(
    plan: Plan, environment: dict[str, str], *arguments: str, meter: str = "estimate"
) -> Terminal:
    """The meter is named, so that the figures do not depend on what is plugged in."""
    # Or it would offer to resume the session that the last console was stopped in.
    shutil.rmtree(user_state_path("labconsole") / "recording", ignore_errors=True)
    Preferences(Choices(replace(plan, meter=MeterSettings(meter)))).save()
    return Terminal([*LABCONSOLE, *arguments], SIZE, environment)


def start(targets: Targets, quick: bool) -> None:
    """The first comparison, as at a first start. The last time numba has no compiled code."""
    frames, results, loading = [], [], []
    repeats = 1 if quick else 5
    for repeat in range(repeats):
        fresh = repeat == repeats - 1
        with opened(
            FIRST_PLAN, {"NUMBA_CACHE_DIR": str(Path("numba").absolute())} if fresh else {}
        ) as terminal:
            frames.append(terminal.wait_for("Start 3 runs"))
            if repeat < 2 or fresh:
                terminal.press("r")
                results.append(terminal.wait_for("[1-3] of 3 runs"))
            if fresh:
                loading = [terminal.wait_for(text) for text in ("Loading imlp-lean", "3 of 3 runs")]
    print(f"        first results: {', '.join(f'{seconds:.1f} s' for seconds in results)}")
    print("        uncompiled, imlp-lean loads from {:.1f} s and ends at {:.1f} s".format(*loading))
    targets.at_most("first frame, median", statistics.median(frames), 1, " s")
    targets.at_most("first result after a key at the first frame, worst", max(results), 10, " s")


def rest(targets: Targets, quick: bool) -> None:
    """After a comparison, still recording. The emulator stands in for hardware: it is left out."""
    for meter in ("estimate", "emulated"):
        with console(models=("linear", "decision-tree"), meter=meter) as terminal:
            terminal.wait_for("Start 2 runs")
            terminal.press("r")
            terminal.wait_for("2 of 2 runs")
            terminal.watch(1.5)
            [supervisor] = psutil.Process(terminal.process.pid).children()
            process = max(supervisor.children(), key=lambda child: child.num_threads())
            helpers = [
                p
                for p in process.children(recursive=True)
                if "emulator" not in " ".join(p.cmdline()[:4])
            ]
            watched = (supervisor, process, *helpers)
            before, began = [sum(p.cpu_times()[:2]) for p in watched], time.monotonic()
            terminal.watch(4 if quick else 10)
            watching, own, *others = (
                100 * (sum(p.cpu_times()[:2]) - earlier) / (time.monotonic() - began)
                for p, earlier in zip(watched, before, strict=True)
            )
            own += watching
        targets.at_most(f"at rest on {meter}, console and recorder", own, 3, "% of a core")
        print(f"        the meter's own processes beside it: {sum(others):.2g}% of a core")


def training(targets: Targets, quick: bool) -> None:
    """The same seeds do the same work, so only the time differs. Who goes first alternates."""
    seeds = 1 if quick else 5

    def in_console() -> float:
        with console(dataset="drift", models=("imlp",), seeds=seeds) as terminal:
            terminal.wait_for("Start")
            terminal.press("r")
            terminal.wait_for(f"{seeds} of {seeds} run")
        return training_seconds()

    def headless() -> float:
        listed = ",".join(map(str, range(42, 42 + seeds)))
        options = ["--models", "imlp", "--seeds", listed, "--meter", "estimate"]
        subprocess.run([*LABCONSOLE, "run", "drift", *options], check=True, capture_output=True)
        return training_seconds()

    ratios = []
    for pair in range(1 if quick else 4):
        seconds = {way: way() for way in (in_console, headless)[:: 1 if pair % 2 else -1]}
        ratios.append(seconds[in_console] / seconds[headless])
        print(f"        imlp: {seconds[in_console]:.2f} s, headless {seconds[headless]:.2f} s")
    slower = 100 * (statistics.median(ratios) - 1)
    targets.at_most("imlp trains slower in the console, median of pairs", slower, 5, "%")


def training_seconds() -> float:
    latest = max(list_sessions(), key=lambda path: path.stat().st_mtime)
    with open_sessions([latest]) as sessions:
        [(seconds, unfinished)] = sessions.query(
            "SELECT sum(train_seconds), count(*) FILTER (status <> 'done') FROM results"
        ).rows
    assert not unfinished
    return float(seconds)


def keys(targets: Targets, quick: bool) -> None:
    """Each key, and the text that shows its effect."""
    answers = [
        ("m", "CPU and GPU ·"), ("\x1b[B", "generated, not real"), ("m", "channels ·"),
        ("a", "means of"), ("\x1b[A", "handwritten"), ("m", "total ·"), ("a", r"Results · \d"),
        ("-", "2 min"), ("+", "30 s"), ("4", "Average"), ("1", "Tick"),
    ]  # fmt: skip
    with console(dataset="drift", models=("imlp",), seeds=60) as terminal:
        terminal.wait_for("Start")
        terminal.press("r")
        terminal.wait_for(r"[1-9] of 60 runs")
        delays = []
        for key, effect in islice(cycle(answers), 22 if quick else 66):
            terminal.watch(0.17)
            terminal.press(key)
            delays.append(terminal.wait_for(effect) * 1000)
    median, slowest = statistics.median(delays), answers[delays.index(max(delays)) % len(answers)]
    print(f"        {len(delays)} keys in training: median {median:.0f} ms; slowest {slowest[0]!r}")
    targets.at_most("a key during training, worst", max(delays), 100, " ms")


def night(targets: Targets, quick: bool) -> None:
    """A sort or a seek lasts until the last byte that it causes."""
    from benchmarks.long_session import make_session

    hours, runs = (0.5, 1836) if quick else (12, 1836)
    path = Path("night.duckdb")
    make_session(path, hours, runs)
    with console(str(path)) as terminal:
        listed = terminal.wait_for(f"{runs:,} runs")
        drawn = terminal.wait_for("peak ")
        print(f"        {runs:,} runs, {hours:g} h: open in {listed:.1f} s, trace in {drawn:.1f} s")
        terminal.wait_for_silence(0.6)

        def slowest(presses: str) -> float:
            delays = []
            for key in presses:
                terminal.press(key)
                terminal.wait_for(r"\S")
                delays.append(terminal.wait_for_silence(0.6))
            return max(delays)

        targets.at_most("a sort, worst", slowest("ssssSasa"), 0.5, " s")
        targets.at_most("a seek over the whole session, worst", slowest(",,,,.[]"), 0.5, " s")
        slowest("+++")
        targets.at_most("a seek with 5 minutes in view, worst", slowest(",,,.."), 0.5, " s")


def main() -> None:
    parts = {part.__name__: part for part in (start, rest, training, keys, night)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", choices=parts, action="append")
    arguments = parser.parse_args()
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["XDG_STATE_HOME"] = folder
        for name in arguments.only or parts:
            parts[name](targets, arguments.quick)
    targets.finish()


if __name__ == "__main__":
    main()
