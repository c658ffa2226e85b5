"""The modern networks on optdigits and spambase, shuffled, beside mlp, resnet and two cheap models.

Every model is fitted once, on the whole stream as one segment, by `labconsole run`. All settings
are the defaults, except that the four costliest networks stop after a few epochs, which understates
what a default fit costs and may understate its accuracy. `--uncapped` lets them run on.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.common import Targets, run_command, suite_files
from labconsole.learners.catalogue import modern
from labconsole.learners.registry import model_info

DATASETS = ("optdigits", "spambase")
OTHERS = ("mlp", "resnet", "lightgbm", "imlp-lean")
NEW = tuple(info.name for info in modern.MODELS)
MOST_EPOCHS = {"ft-transformer": 4, "saint": 8, "node": 12, "tabm": 4}
ONE_SEGMENT = ("--study", "--order", "shuffled", "--segment-size", 1_000_000)
TARGET = 0.9


def runs_of(model: str, files: list[Path], options: argparse.Namespace) -> list[dict[str, Any]]:
    settings = dict(model_info(model).quick) if options.quick else {}
    if model in MOST_EPOCHS and not options.uncapped:
        settings.setdefault("epochs", MOST_EPOCHS[model])
    changes = [f"--set={model}.{name}={value}" for name, value in settings.items()]
    machine = ("--threads", options.threads, "--device", "cpu", "--idle", 0)
    command = ("run", *files, "--models", model, *changes, *ONE_SEGMENT, *machine)
    with tempfile.TemporaryDirectory() as folder:
        return run_command(*command, "--format", "json", cwd=folder).rows()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default=",".join((*OTHERS, *NEW)), help="names, with commas")
    parser.add_argument("--uncapped", action="store_true", help="every network at its defaults")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--quick", action="store_true", help="tiny models; no targets")
    options = parser.parse_args()
    files = [path for path in suite_files() if path.stem in DATASETS]
    targets = Targets()
    print(f"One fit on the whole stream, with one seed and {options.threads} threads\n")
    print("| Model | Dataset | Balanced accuracy | Log loss | Fit, s | Predict, s | Joules |")
    print("|---|---|---|---|---|---|---|", flush=True)
    runs = []
    for model in options.models.split(","):
        for run in runs_of(model, files, options):
            runs.append(run)
            joules = "" if run["joules"] is None else f"{run['joules']:,.0f}"
            print(
                f"| {run['variant']} | {run['dataset']} | {run['balanced_accuracy']:.3f} "
                f"| {run['log_loss']:.3f} | {run['train_seconds']:.2f} "
                f"| {run['infer_seconds']:.3f} | {joules} |",
                flush=True,
            )
    print(f"\nJoules are from {runs[0]['energy_source']}.\n")
    for run in runs:
        if run["model"] in NEW and not options.quick:
            targets.at_least(
                f"{run['model']} on {run['dataset']}", run["balanced_accuracy"], TARGET
            )
    targets.finish()


if __name__ == "__main__":
    main()
