"""Compares the estimate of `--dry-run` with the run that follows it, both in CPU time.

Name some of the plans below to check only those.
"""

import io
import json
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, redirect_stderr
from functools import partial

from benchmarks.common import SHARED, Targets
from labconsole.cli.headless import drive
from labconsole.experiment.estimate.estimating import estimate
from labconsole.experiment.jobs.context import RunContext, warm_up_once
from labconsole.experiment.jobs.job import Job
from labconsole.experiment.plan.plan_file import plan_from_toml
from labconsole.experiment.runner.preparing import prepare
from labconsole.progress import no_progress

# Each plan is a table in the reference data, and then lines of a plan file.
PLANS = {
    "classic": (
        "suite/MagicTelescope",
        'models = "svm,knn,random-forest,linear,xgboost,lightgbm"\nretrain = "every:10"',
    ),
    "networks": ("suite/optdigits", 'models = "imlp,mlp,resnet,imlp-plus,imlp-lean"'),
    "policies": (
        "raw/scms-deliveries",
        'models = "lightgbm-lean,hoeffding-tree"\nretrain = "always,growth:0.3,drift"',
    ),
    "regression": (
        "regression/diamonds",
        'models = "catboost,lightgbm-warm"\norder = "shuffled"\nretrain = "every:20"',
    ),
    "tiny segments": ("timed/bike-sharing-hourly", 'models = "hoeffding-tree"\nsegment-size = 2'),
    "costly": (
        "suite/Satellite",
        'models = "node,ft-transformer,saint"\nsegment-size = 1000\nretrain = "once"\n'
        "[set]\nnode.epochs = 2\nft-transformer.epochs = 2\nsaint.epochs = 3",
    ),
}


def check(name: str, lines: str) -> list[float]:
    """Print each variant, and return by what factor it fell outside its range (1 is inside)."""
    table = json.dumps(str(SHARED / "datasets" / f"{name}.parquet"))
    plan = plan_from_toml(f'datasets = {table}\nmeter = "none"\n{lines}')
    prepared, began = prepare(plan, no_progress), time.perf_counter()
    runs = estimate(prepared.jobs, no_progress, clock=time.process_time).runs
    print(f"{name}: estimated in {time.perf_counter() - began:.0f} s", flush=True)
    actual, misses = {}, []

    def timed(job: Job, work: Callable[[RunContext], None], running: RunContext) -> None:
        warm_up_once(job.spec, running.context)
        began = time.process_time()
        work(running)
        actual[job] = time.process_time() - began

    for job in runs:
        job.work = partial(timed, job, job.work)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stderr(io.StringIO()):
        drive(lambda runner: runner.submit(plan, lambda *_: prepared))
    for job, expected in runs.items():
        seconds = actual[job]
        misses.append(max(expected.low / seconds, seconds / max(expected.high, 1e-9), 1))
        words = "; ".join(expected.unknown) or f"{expected.low:.3g} to {expected.high:.3g} s"
        print(f"  {job.run.variant:42} {words:20} took {seconds:.3g} s", flush=True)
    return misses


def main() -> None:
    targets = Targets()
    misses = [miss for name in sys.argv[1:] or PLANS for miss in check(*PLANS[name])]
    targets.at_least("runs within their range", 100 * misses.count(1) / len(misses), 80, "%")
    targets.at_most("the furthest from its range", max(misses), 2, " times")
    targets.finish()


if __name__ == "__main__":
    main()
