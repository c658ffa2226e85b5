"""Each feature through an interface, on a usual input and on ten times that, beside a plain peer.

Both sides run in processes of their own, and are compared in CPU time. To add a row, write a
function of the size for each side, and list a `Door` in `DOORS`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common import Targets

ROOT = Path(__file__).resolve().parents[1]
PYTHON = (sys.executable, "-P")
TEMPORAL = ("--protocol", "temporal", "--segment-size")
BARE_APP = "from textual import app, widgets as w\nclass A(app.App):\n def compose(s): yield w.Label('Start')\nA().run()"  # noqa: E501


class Cost(NamedTuple):
    seconds: float  # of CPU time
    megabytes: float
    output: str = ""


class Door(NamedTuple):
    name: str
    ours: Callable[[int], Cost]
    peer: Callable[[int], Cost]
    size: int | None  # This is the usual input's. With None the work has no size.
    ratio: float | None = None  # Each target is the most that the usual or the larger may take.
    seconds: float | None = None
    milliseconds_each: float | None = None  # This counts what the larger input adds.
    share_of_release: float | None = None


def environment() -> dict[str, str]:
    return {"PYTHONPATH": os.pathsep.join([os.environ.get("DOORS_CODE", str(ROOT)), str(ROOT)])}


def process(*arguments: object) -> Cost:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        command = [*PYTHON, *map(str, arguments)]
        child = subprocess.Popen(command, stdout=out, stderr=err, env=os.environ | environment())
        _, child.returncode, usage = os.wait4(child.pid, 0)
        out.seek(0)
        err.seek(0)
        if child.returncode:
            sys.exit(f"{command} failed:\n{err.read()}")
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, out.read())


def script(function: Callable[..., float | None], *arguments: object) -> Cost:
    """Run a function of this file. If it returns seconds, they replace the whole process's."""
    cost = process("-c", f"from benchmarks.doors import *; print({function.__name__}{arguments})")
    timed = cost.output.split()[-1]
    return cost if timed == "None" else cost._replace(seconds=float(timed))


def command(*arguments: object) -> Cost:
    return process("-m", "labconsole", *arguments)


def new_session() -> str:
    return f"{uuid.uuid4().hex}.duckdb"


def run(*arguments: object, session: str | None = None) -> Cost:
    return command("run", *arguments, "--format", "json", "--session", session or new_session())


def billed(cost: Cost) -> Cost:
    return cost._replace(seconds=sum(row["cpu_seconds"] for row in json.loads(cost.output)))


@cache
def table(rows: int, *, text: bool = False) -> str:
    name = f"{'mixed' if text else 'numbers'}-{rows}.csv"
    script(write_table, name, rows, text)
    return name


def write_table(name: str, rows: int, text: bool) -> None:
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(size=(rows, 8)).round(4), columns=list("abcdefgh"))
    signal = frame["a"] + frame["b"] * frame["c"] + random.normal(size=rows) / 3
    if text:
        frame["h"] = random.choice(["north", "south", "east"], rows)
    frame.assign(label=np.where(signal > 0, "yes", "no")).to_csv(name, index=False)


def read_table(name: str) -> tuple[Any, Any]:
    import pandas as pd

    frame = pd.read_csv(name)
    return frame, frame.pop("label").to_numpy(str)


@cache
def one_row_segments(rows: int, text: bool = False) -> Cost:
    return run(table(rows, text=text), *TEMPORAL, 1, "--models", "hoeffding-tree")


def river_loop(name: str, whole: bool = False) -> float | None:
    from river import evaluate, metrics, tree

    x, y = read_table(name)
    rows = list(zip(x.to_dict("records"), y.tolist(), strict=True))
    model = tree.HoeffdingTreeClassifier(nominal_attributes=["h"] if "mixed" in name else None)
    began = time.process_time()
    evaluate.progressive_val_score(rows, model, metrics.BalancedAccuracy())
    return None if whole else time.process_time() - began


def holdout(segments: int) -> Cost:
    size = ("--protocol", "holdout", "--segment-size", 17_000 // segments)
    return run(table(20_000), *size, "--models", "majority")


def plain_majority(name: str, segments: int) -> None:
    """This scores balanced accuracy alone."""
    import numpy as np
    from sklearn.metrics import balanced_accuracy_score

    y = read_table(name)[1] == "yes"
    train, test = np.split(y, [len(y) * 85 // 100])
    for end in np.linspace(0, len(train), segments + 1, dtype=int)[1:]:
        balanced_accuracy_score(test, np.full(len(test), train[:end].mean() > 0.5))


@cache
def policies(segments: int) -> Cost:
    retraining = ("--retrain", "always,every:10,drift", "--history", 20)
    return run(table(10 * segments), *TEMPORAL, 10, "--models", "decision-tree", *retraining)


def predicting(estimator: str, calls: int) -> float:
    from sklearn import neural_network

    import labconsole

    frame, y = read_table("numbers-500.csv")
    x = frame.to_numpy()
    model = (getattr(neural_network, estimator, None) or getattr(labconsole, estimator))().fit(x, y)
    model.predict(x[:1])
    began = time.process_time()
    for call in range(calls):
        model.predict(x[call % len(x), None])
    return time.process_time() - began


def estimator(name: str, calls: int) -> Cost:
    table(500)
    return script(predicting, name, calls)


def boosting(threads: int, rows: int) -> Cost:
    models = ("--models", "lightgbm-lean", "--threads", threads)
    return billed(run(table(rows), *TEMPORAL, rows // 10, *models))


def small_session(rows: int) -> str:
    return recorded_by(os.environ.get("DOORS_CODE"), rows)


@cache
def recorded_by(code: str | None, rows: int) -> str:
    models = ("--models", "linear,decision-tree", "--retrain", "always,once", "--serve", 1)
    run(table(rows), *TEMPORAL, 50, *models, session=(session := new_session()))
    return session


def plain_query(session: str, draws: bool) -> None:
    import duckdb

    results = duckdb.connect(session, read_only=True).sql("FROM results").df()
    if draws:
        results.plot.scatter("joules", "balanced_accuracy").figure.savefig("plain.svg")
        results.to_html("plain.html")


def recording() -> None:
    import labconsole

    with labconsole.record(new_session()):
        pass


def plain_recording() -> None:
    import duckdb

    duckdb.connect(new_session()).execute(f"CREATE TABLE t AS SELECT {time.process_time()}")


def first_frame(*arguments: str) -> Cost:
    """Return the least of five starts."""
    import psutil

    from benchmarks.pseudo_terminal import Terminal
    from labconsole.power.processes import own_seconds

    costs = []
    for _ in range(5):
        with Terminal([*PYTHON, *arguments], (120, 40), environment()) as terminal:
            terminal.wait_for("Start")
            parent = psutil.Process(terminal.process.pid)
            family = [parent, *parent.children(recursive=True)]
            seconds = sum(own_seconds(member.pid) or 0 for member in family)
            costs.append(Cost(seconds, max(m.memory_info().rss for m in family) / 1e6))
    return min(costs)


DOORS = (
    Door(
        "river-bill",
        lambda n: billed(one_row_segments(n, True)),
        lambda n: script(river_loop, table(n, text=True)),
        1000,
        ratio=1.5,
    ),
    Door(
        "river-bill-numbers",  # River runs a tree on numbers alone in compiled code.
        lambda n: billed(one_row_segments(n)),
        lambda n: script(river_loop, table(n)),
        1000,
        ratio=1.5,
    ),
    Door(
        "river-run",
        one_row_segments,
        lambda n: script(river_loop, table(n), True),
        1000,
        milliseconds_each=0.1,
    ),
    Door("holdout", holdout, lambda n: script(plain_majority, table(20_000), n), 850, seconds=20),
    Door("policies", policies, lambda n: billed(policies(n)), 200, ratio=2),
    *(
        Door(
            f"predict-{name}",
            partial(estimator, name),
            partial(estimator, "MLPClassifier"),
            200,
            milliseconds_each=0.2,
        )
        for name in ("IMLPLeanClassifier", "IMLPClassifier")
    ),
    Door("two-threads", partial(boosting, 2), partial(boosting, 1), 1000, ratio=2),
    Door(
        "run",
        lambda n: run(table(n), "--models", "majority"),
        lambda n: script(plain_majority, table(n), 1),
        200,
        share_of_release=0.5,
    ),
    Door(
        "advise",
        lambda n: command("advise", small_session(n), "--predictions-per-day", 1000),
        lambda n: script(plain_query, small_session(n), False),
        500,
        share_of_release=0.5,
    ),
    Door(
        "report",
        lambda n: command("report", small_session(n), "--out", uuid.uuid4().hex),
        lambda n: script(plain_query, small_session(n), True),
        500,
        share_of_release=0.5,
    ),
    Door(
        "record", lambda _: script(recording), lambda _: script(plain_recording), None, seconds=0.5
    ),
    Door(
        "measure",
        lambda _: command("measure", "--session", new_session(), "true"),
        lambda _: script(plain_recording),
        None,
        seconds=0.5,
    ),
    Door(
        "first-frame",
        lambda _: first_frame("-m", "labconsole"),
        lambda _: first_frame("-c", BARE_APP),
        None,
        share_of_release=1,
    ),
)


def time_door(door: Door, targets: Targets, release: Path | None) -> None:
    sizes, costs = (door.size, 10 * door.size) if door.size else (1,), []
    for size in sizes:
        name, ours, peer = f"{door.name}, {size:,}", door.ours(size), door.peer(size)
        costs.append(ours.seconds)
        print(
            f"        {name}: {ours.seconds:.3g} s and {ours.megabytes:.0f} MB; the peer "
            f"{peer.seconds:.3g} s and {peer.megabytes:.0f} MB; {ours.seconds / peer.seconds:.2f}x",
            flush=True,
        )
        if door.ratio:
            targets.at_most(name, ours.seconds / peer.seconds, door.ratio, "x")
        if door.seconds:
            targets.at_most(name, ours.seconds, door.seconds, " s")
    if door.milliseconds_each:
        added = 1e3 * (costs[1] - costs[0]) / (sizes[1] - sizes[0])
        targets.at_most(f"{door.name}, for one more", added, door.milliseconds_each, " ms")
    if door.share_of_release and release:
        os.environ["DOORS_CODE"] = str(release)
        share = costs[0] / door.ours(sizes[0]).seconds
        del os.environ["DOORS_CODE"]
        targets.at_most(f"{door.name}, against the release", share, door.share_of_release, "x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [door.name for door in DOORS]
    parser.add_argument(
        "--rows", nargs="+", choices=names, default=names, metavar="ROW", help=", ".join(names)
    )
    parser.add_argument("--release", type=os.path.abspath, help="a checkout of 0.1.0, to compare")
    options, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_STATE_HOME"] = folder
        script(recording)  # A first use fills the caches.
        for door in DOORS:
            if door.name in options.rows:
                time_door(door, targets, options.release)
    targets.finish()


if __name__ == "__main__":
    main()
