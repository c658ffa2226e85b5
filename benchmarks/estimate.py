"""Compares the estimate of `--dry-run` with the run that follows it, both in CPU time.

Name some of the plans below to check only those.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import SHARED, Targets, run_command
from labconsole.experiment.estimate.estimating import estimate
from labconsole.experiment.plan.plan_file import plan_from_toml
from labconsole.experiment.runner.preparing import prepare
from labconsole.progress import no_progress

# Each plan is a table in the reference data, and then lines of a plan file.
PLANS = {
    "classic": ("suite/satimage", 'models = "svm,knn,random-forest,linear,xgboost,lightgbm"'),
    "networks": ("suite/sylvine", 'models = "imlp,mlp,resnet,imlp-plus,imlp-lean"'),
    "policies": (
        "timed/occupancy",
        'models = "lightgbm-lean,hoeffding-tree"\nretrain = "always,growth:0.3,drift"',
    ),
    "regression": ("regression/cpu_act", 'models = "catboost,lightgbm-warm"\nretrain = "every:4"'),
    "costly": (
        "suite/churn",
        'models = "node,ft-transformer,saint"\nsegment-size = 2000\nretrain = "once"\n'
        "[set]\nnode.epochs = 2\nft-transformer.epochs = 2\nsaint.epochs = 3",
    ),
}
SECONDS = """SELECT variant, sum(cpu_seconds) AS seconds
    FROM phases JOIN queue USING (run_id) GROUP BY variant"""


def check(name: str, lines: str) -> list[float]:
    """Print each variant, and return by what factor it fell outside its range (1 is inside)."""
    table = SHARED / "datasets" / f"{name}.parquet"
    text = f'datasets = {json.dumps(str(table))}\nmeter = "none"\n{lines}'
    jobs = prepare(plan_from_toml(text), no_progress).jobs
    began = time.perf_counter()
    runs = estimate(jobs, no_progress, clock=time.process_time).runs
    print(f"{table.stem}: estimated in {time.perf_counter() - began:.0f} s", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plan.toml").write_text(text)
        run_command("run", "plan.toml", "--session", "s.duckdb", cwd=folder)
        rows = run_command("sql", SECONDS, "s.duckdb", "--format", "json", cwd=folder).rows()
    actual, misses = {row["variant"]: row["seconds"] for row in rows}, []
    for job, guess in runs.items():
        seconds = actual[job.run.variant]
        misses.append(max(guess.low / seconds, seconds / max(guess.high, 1e-9), 1))
        expected = "; ".join(guess.unknown) or f"{guess.low:.3g} to {guess.high:.3g} s"
        print(f"  {job.run.variant:34} {expected:20} took {seconds:.3g} s", flush=True)
    return misses


def main() -> None:
    targets = Targets()
    misses = [miss for name in sys.argv[1:] or PLANS for miss in check(*PLANS[name])]
    targets.at_least("runs within their range", 100 * misses.count(1) / len(misses), 80, "%")
    targets.at_most("the furthest from its range", max(misses), 2, " times")
    targets.finish()


if __name__ == "__main__":
    main()
