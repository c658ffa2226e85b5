"""The same plan on a local cluster of one worker and of two, start-up included.

Its two sessions are kept in sessions/. The README's figure is the report's from the first.
"""

from benchmarks.common import Targets, is_quick, run_command, suite_files

MODELS = "lightgbm,imlp,imlp-plus,random-forest,linear"


def main() -> None:
    files = suite_files()[: 2 if is_quick(__doc__) else None]
    plan = ("run", *files, "--models", MODELS, "--study", "--order", "shuffled", "--device", "cpu")
    options = ("--meter", "estimate", "--cluster", "local", "--format", "json")
    targets = Targets()
    one, two = (run_command(*plan, *options, "--workers", workers) for workers in (1, 2))
    for name, usage in (("one worker", one), ("two workers", two)):
        fitting = sum(run["seconds"] for run in usage.rows())
        print(f"{name}: {usage.seconds:.0f} s, with {fitting:.0f} s of training and inference")
    pairs = zip(one.rows(), two.rows(), strict=True)
    targets.at_most("runs that differ", sum(a["log_loss"] != b["log_loss"] for a, b in pairs), 0)
    targets.at_least("the plan on one worker", one.seconds, 120, " s")
    targets.at_least("speed-up with two", one.seconds / two.seconds, 1.7, "x")
    targets.finish()


if __name__ == "__main__":
    main()
