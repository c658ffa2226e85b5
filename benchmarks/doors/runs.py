"""These rows time whole plans, from the command, Python and the console."""

import os
import signal
import time
from functools import cache, partial
from pathlib import Path
from typing import Any

from benchmarks.doors import bookings as plain
from benchmarks.doors.bookings import SEGMENT, bookings
from benchmarks.doors.rig import (
    PYTHON,
    Cost,
    Door,
    billed,
    command,
    environment,
    new_session,
    read_table,
    run,
    script,
    table,
)

PIPELINE = ("--models", "benchmarks.doors.bookings:pipeline")
STOPPING = ("--models", "benchmarks.doors.runs:stopping_pipeline")
MATTHEWS = "matthews_corrcoef"


@cache
def plain_default(target: str, rows: int) -> Cost:
    return script(plain.plain_backtest, bookings(rows, target), (0, 0.3), True)


def choose(name: str) -> None:
    from labconsole.experiment.plan.plan import Plan
    from labconsole.tui.choose.choices import Choices
    from labconsole.tui.choose.preferences import Preferences

    plan = Plan((name,), ("imlp-lean", "lightgbm-lean"))
    Preferences(Choices(plan)).save()


def in_console() -> None:
    from benchmarks.pseudo_terminal import Terminal

    with Terminal(
        [*PYTHON, "-m", "labconsole", "--retrain", "always,growth:0.3"], (120, 40), environment()
    ) as terminal:
        terminal.wait_for("Start 3 runs")
        terminal.press("r")
        terminal.wait_for("3 of 3 runs")
        terminal.press("q")
        terminal.wait_for_exit()


def console(rows: int) -> Cost:
    script(choose, bookings(rows))
    try:
        return script(in_console)
    finally:
        Path("labconsole/console.json").unlink()  # The next console starts as a new user's does.


def in_python(name: str) -> None:
    import numpy as np

    import labconsole

    with labconsole.record(new_session()) as recording:
        data = recording.dataset(name, protocol="temporal", segment_size=SEGMENT, study=True)
        with recording.run("trees", dataset=data) as recorded:
            for seen in range(1, len(data.segments)):
                x, y = map(np.concatenate, zip(*data.segments[:seen], strict=True))
                with recorded.segment(rows=len(y)):
                    with recorded.phase("train"):
                        model = tree().fit(x, y)
                    with recorded.phase("infer"):
                        answers = model.predict_proba(data.segments[seen - 1][0])
                    recorded.score(answers)


def tree(depth: int | None = 5) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(max_depth=depth)


def plain_trees(name: str, depths: tuple[int, ...], permuted: int = 0, audit: bool = False) -> None:
    """Refit a tree of each depth at each segment, and score it on the held-out rows."""
    import numpy as np
    from sklearn.metrics import roc_auc_score

    frame, label = read_table(name)
    x, y, stream = frame.to_numpy(copy=True), (label == "yes").astype(int), len(label) * 85 // 100
    segments, random = permuted or stream // SEGMENT, np.random.default_rng(0)
    for part in (x[:stream], x[stream:]) if permuted else ():
        for task, rows in enumerate(np.array_split(part, permuted)):
            rows[:] = np.random.default_rng(task).permutation(rows, axis=1)
    for depth in depths:
        for end in np.linspace(0, stream, segments + 1, dtype=int)[1:]:
            train = random.permutation(end)[: end * 85 // 100]
            model = tree(depth).fit(x[train], y[train])
            answers = model.predict_proba(x[stream:])[:, 1]
            print(((answers > 0.5) == y[stream:]).mean())
        plain.print_scores(y[stream:], answers)
    if audit:
        rows = np.r_[train, stream : len(y)]
        print(roc_auc_score(rows < stream, model.predict_proba(x[rows])[range(len(rows)), y[rows]]))


def trees(rows: int, *options: object) -> Cost:
    return run(table(rows), "--models", "decision-tree", *options)


def sweep(variants: int) -> Cost:
    depths = ",".join(map(str, range(1, variants + 1)))
    return trees(2000, "--segment-size", SEGMENT, "--set", f"decision-tree.max_depth={depths}")


def stop_halfway(rows: Any) -> Any:
    if len(rows) > int(os.environ.get("DOORS_STOP", len(rows))):
        os.kill(os.getppid(), signal.SIGTERM)
        time.sleep(1)
    return rows


def stopping_pipeline() -> Any:
    from sklearn import pipeline, preprocessing

    return pipeline.make_pipeline(preprocessing.FunctionTransformer(stop_halfway), plain.pipeline())


def interrupt(name: str, session: str, after: int) -> None:
    import subprocess

    arguments = [*PYTHON, "-m", "labconsole", "run", name, *STOPPING, "--session", session]
    ended = subprocess.run(arguments, env=os.environ | {"DOORS_STOP": str(after)}, check=False)
    assert ended.returncode == 128 + signal.SIGTERM


def resume(rows: int) -> Cost:
    script(interrupt, bookings(rows), session := new_session(), rows // 2)
    return command("run", "--resume", session, *STOPPING)


def tune(trials: int) -> Cost:
    search = ("--model", "lightgbm-lean", "--trials", trials, "--tuning-dir", f"tuning-{trials}")
    return command("tune", table(2000), *search, "--session", new_session())


def plain_search(name: str, trials: int) -> None:
    import optuna
    from sklearn.metrics import balanced_accuracy_score

    x, label = read_table(name)
    y, train, held = (label == "yes").astype(int), slice(1450), slice(1450, 1700)

    def score(trial: Any) -> float:
        settings = {
            "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.3, log=True),
            "num_leaves": trial.suggest_int("num_leaves", 4, 128, log=True),
            "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 5, 100),
            "lambda_l1": trial.suggest_float("lambda_l1", 1e-8, 10, log=True),
            "lambda_l2": trial.suggest_float("lambda_l2", 1e-8, 10, log=True),
        }
        answers = plain.boost(x[train], y[train], **settings).predict(x[held], num_threads=1)
        return 1 - balanced_accuracy_score(y[held], answers > 0.5)

    sampler = optuna.samplers.TPESampler(seed=42, n_startup_trials=50)
    optuna.create_study(storage=f"sqlite:///{trials}.db", sampler=sampler).optimize(score, trials)


def private(rows: int) -> Cost:
    return run(table(rows), "--models", "mlp-dp", "--segment-size", rows * 85 // 100)


def plain_opacus(name: str) -> None:
    import opacus
    import torch
    from torch import nn

    torch.set_num_threads(1)
    frame, label = read_table(name)
    x, y = torch.tensor(frame.to_numpy("float32")), torch.tensor(label == "yes").long()
    stream, model = len(y) * 85 // 100, nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 2))
    rows = torch.utils.data.TensorDataset(x[:stream], y[:stream])
    model, adam, batches = opacus.PrivacyEngine(accountant="rdp").make_private_with_epsilon(
        module=model,
        optimizer=torch.optim.Adam(model.parameters(), 0.03),
        data_loader=torch.utils.data.DataLoader(rows, 256),
        **{"target_epsilon": 3, "target_delta": 1e-5, "epochs": 20, "max_grad_norm": 1},
    )
    for _ in range(20):
        for inputs, truth in batches:
            adam.zero_grad()
            nn.functional.cross_entropy(model(inputs), truth).backward()
            adam.step()
    plain.print_scores(y[stream:].numpy(), model(x[stream:]).softmax(1)[:, 1].detach().numpy())


def fitting(name: str, by_segment: bool) -> float:
    from labconsole import IMLPLeanClassifier

    x, y = plain.read_bookings(name)
    IMLPLeanClassifier().fit(x[:1000], y[:1000])  # A run's warm-up is not billed either.
    model, began = IMLPLeanClassifier(), time.process_time()
    for start in range(0, len(y), SEGMENT) if by_segment else ():
        model.partial_fit(x[start : start + SEGMENT], y[start : start + SEGMENT])
    if not by_segment:
        model.fit(x, y)
    model.predict_proba(x)
    return time.process_time() - began


@cache
def lean_bill(rows: int) -> Cost:
    return billed(run(bookings(rows), "--models", "imlp-lean", "--segment-size", SEGMENT))


DOORS = (
    Door("default-run", lambda n: run(bookings(n)), partial(plain_default, "label"), 2000),
    Door(
        "default-regression",
        lambda n: run(bookings(n, "number")),
        partial(plain_default, "number"),
        2000,
    ),
    Door(
        "console-run",
        console,
        partial(plain_default, "label"),
        2000,
    ),
    Door(
        "python-run",
        lambda n: script(in_python, table(n)),
        lambda n: script(plain_trees, table(n), (5,)),
        2000,
    ),
    Door(
        "late-labels",
        lambda n: run(
            bookings(n, "late"),
            "--labelled-at",
            "known",
            "--models",
            "lightgbm-lean",
            "--retrain",
            "growth:0.3",
        ),
        lambda n: script(plain.plain_backtest, bookings(n, "late"), (0.3,)),
        2000,
    ),
    Door(
        "pipeline",
        lambda n: run(bookings(n), *PIPELINE),
        lambda n: script(plain.plain_pipeline, bookings(n)),
        2000,
    ),
    Door(
        "metric",
        lambda n: run(bookings(n), *PIPELINE, "--metric", f"sklearn.metrics:{MATTHEWS}"),
        lambda n: script(plain.plain_pipeline, bookings(n), SEGMENT, MATTHEWS),
        2000,
    ),
    Door("resume", resume, lambda n: script(plain.plain_pipeline, bookings(n), n // 2), 2000),
    Door("sweep", sweep, lambda n: script(plain_trees, table(2000), tuple(range(1, n + 1))), 6),
    Door(
        "scenario",
        lambda n: trees(n, "--scenario", "permuted:10", "--preprocess", "stream"),
        lambda n: script(plain_trees, table(n), (5,), 10),
        2000,
    ),
    Door(
        "leakage",
        lambda n: trees(n, "--segment-size", SEGMENT, "--leakage"),
        lambda n: script(plain_trees, table(n), (5,), 0, True),
        2000,
    ),
    Door("tune", tune, lambda n: script(plain_search, table(2000), n), 3),
    Door("private", private, lambda n: script(plain_opacus, table(n)), 500),
    Door("estimator-fit", lambda n: script(fitting, bookings(n), False), lean_bill, 2000),
    Door("estimator-partial-fit", lambda n: script(fitting, bookings(n), True), lean_bill, 2000),
)
