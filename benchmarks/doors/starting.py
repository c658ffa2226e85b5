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


ESTIMATORS = (
    *("IMLPClassifier", "IMLPRegressor", "IMLPPlusClassifier"),
    *("IMLPLeanClassifier", "IMLPLeanRegressor"),
)


def predicting(estimator: str, as_frame: bool, calls: int) -> float:
    from sklearn import neural_network

    import labconsole

    frame, y = read_table("numbers-500.csv")
    x = frame if as_frame else frame.to_numpy()
    if peer := getattr(neural_network, estimator, None):
        model = peer()
    else:  # With so many segments, IMLP's memory is full.
        model = getattr(labconsole, estimator)(segment_size=40, epochs=2)
    model.fit(x, y if estimator.endswith("Classifier") else frame["a"] * frame["b"])
    rows = [x[row : row + 1] for row in range(len(x))]
    model.predict(rows[0])
    began = time.process_time()
    for call in range(calls):
        model.predict(rows[call % len(rows)])
    return time.process_time() - began


def estimator(name: str, as_frame: bool, calls: int) -> Cost:
    table(500)
    return script(predicting, name, as_frame, calls)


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
            f"predict-{name}{'-frame' if as_frame else ''}",
            partial(estimator, name, as_frame),
            partial(estimator, "MLPRegressor" if "Regr" in name else "MLPClassifier", as_frame),
            200,
            milliseconds_each=0.2,
        )
        for name in ESTIMATORS
        for as_frame in (False, True)
    ),
    Door(
        "run",
        lambda n: run(table(n), "--models", "majority"),
        lambda n: script(plain_majority, table(n), 1),
        200,
        share_of_release=0.5,
        tries=3,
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
        "record",
        lambda _: script(recording),
        lambda _: script(plain_recording),
        None,
        seconds=0.5,
        tries=3,
    ),
    Door(
        "measure",
        lambda _: command("measure", "--session", new_session(), "true"),
        lambda _: script(plain_recording),
        None,
        seconds=0.5,
        tries=3,
    ),
    Door(
        "first-frame",
        lambda _: first_frame("-m", "labconsole"),
        lambda _: first_frame("-c", BARE_APP),
        None,
        share_of_release=1,
    ),
)
