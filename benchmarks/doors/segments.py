"""These rows time streams of many segments: River's models, holdout, policies and threads."""

import time
from functools import cache, partial

from benchmarks.doors.rig import (
    TEMPORAL,
    Cost,
    Door,
    billed,
    plain_majority,
    read_table,
    run,
    script,
    table,
)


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


@cache
def policies(segments: int) -> Cost:
    retraining = ("--retrain", "always,every:10,drift", "--history", 20)
    return run(table(10 * segments), *TEMPORAL, 10, "--models", "decision-tree", *retraining)


def late_and_balanced(rows: int) -> Cost:
    options = ("--delay", 50, "--decision", "balanced", "--save-predictions", f"{rows}.parquet")
    return run(table(rows), *TEMPORAL, 1, "--models", "hoeffding-tree", *options)


def boosting(threads: int, rows: int) -> Cost:
    models = ("--models", "lightgbm-lean", "--threads", threads)
    return billed(run(table(rows), *TEMPORAL, rows // 10, *models))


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
    Door("river-late", late_and_balanced, one_row_segments, 1000),
    Door(
        "holdout",
        holdout,
        lambda n: script(plain_majority, table(20_000), n),
        850,
        seconds=20,
        megabytes=500,
    ),
    Door("policies", policies, lambda n: billed(policies(n)), 200, ratio=2),
    Door("two-threads", partial(boosting, 2), partial(boosting, 1), 1000, ratio=2),
)
