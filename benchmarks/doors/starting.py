"""These rows time fixed costs: small commands, one prediction and the console's first frame."""

import os
import time
import uuid
from functools import cache, partial

from benchmarks.doors.rig import (
    PYTHON,
    TEMPORAL,
    Cost,
    Door,
    command,
    environment,
    new_session,
    plain_majority,
    read_table,
    run,
    script,
    table,
)

BARE_APP = "from textual import app, widgets as w\nclass A(app.App):\n def compose(s): yield w.Label('Start')\nA().run()"  # noqa: E501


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
