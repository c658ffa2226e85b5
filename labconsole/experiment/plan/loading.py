"""These functions check a plan and load its data."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from labconsole.data.conflicts import check_options
from labconsole.data.loading import load_streams as load_splits
from labconsole.data.options import DataOptions
from labconsole.data.sources.names import expand
from labconsole.data.streams.stream import Stream
from labconsole.errors import LabError, suggest
from labconsole.experiment.plan.plan import Plan
from labconsole.files import check_writable
from labconsole.learners.registry import needs_raw_rows, ungrouped
from labconsole.learners.runtime import resolve_device
from labconsole.power.identity import kind_of_spec
from labconsole.power.specs import check_second
from labconsole.progress import Progress

MOST_RUNS = 200_000


def check_plan(plan: Plan, variants: int = 1) -> None:
    if not plan.datasets:
        raise LabError("No dataset was chosen. Give one or more, such as `labconsole run digits`.")
    if not plan.seeds:
        raise LabError("No seed was chosen. Give one or more, such as --seeds 0,1,2.")
    if plan.meter.also and kind_of_spec(plan.meter.also).has_readings:
        check_second(plan.meter.spec, plan.meter.also)
    check_options(plan.data, plan.splits)
    if plan.leakage and plan.data.temporal:
        raise LabError(
            "--leakage needs rows that were never trained on, and the temporal protocol learns "
            "them all. Audit under the holdout protocol, with --order original in place of --time "
            "or --protocol."
        )
    runs = variants * len(expand(plan.datasets)) * len(plan.seeds) * plan.splits * plan.repeats
    if runs > MOST_RUNS:
        raise LabError(f"This plan has {runs:,} runs, and the limit is {MOST_RUNS:,}. Split it.")
    if plan.precision and plan.repeats > plan.max_repeats:
        raise LabError(f"--repeats is over --max-repeats ({plan.max_repeats}). Raise that.")
    if plan.precision and not kind_of_spec(plan.meter.spec).has_readings:
        raise LabError("--precision is of the energy, so it needs a meter. Leave out --meter none.")
    if plan.workers is not None and plan.cluster != "local":
        raise LabError("--workers sets the size of a local cluster. Add --cluster local.")
    if plan.save_models:
        check_writable(Path(plan.save_models).expanduser(), "--save-models")
    if plan.device == "cuda" and plan.cluster in (None, "local"):
        resolve_device(plan.device, network=True)


def load_streams(plan: Plan, progress: Progress) -> list[Stream]:
    """Load each dataset once for each split."""
    sources = expand(plan.datasets)
    for dataset in plan.targets:
        if not any(_is_named(source, dataset) for source in sources):
            raise LabError(
                f"--targets names {dataset!r}, which is not among the datasets. "
                f"{suggest(dataset, sources)}"
            )
    if plan.data.preprocess is None and any(map(needs_raw_rows, ungrouped(plan.models))):
        plan = replace(plan, data=replace(plan.data, preprocess="running"))
    streams: dict[str, list[Stream]] = {}
    for index, source in enumerate(sources):

        def report(message: str, fraction: float | None, done: int = index) -> None:
            progress(message, (done + (fraction or 0)) / len(sources))

        report(f"Loading {Path(source).name}", 0)
        splits = load_splits(source, data_options_for(plan, source), report, range(plan.splits))
        for dataset, wanted in plan.fingerprints.items():
            if _is_named(source, dataset) and wanted != (summary := splits[0].summary).fingerprint:
                raise LabError(
                    f"{dataset} is not the data that this plan was made on: its {summary.rows:,} "
                    f"rows have the fingerprint {summary.fingerprint}, not {wanted}. Put the "
                    "original back, or remove its line from the plan's [fingerprints]."
                )
        for flag, value in (("--delay", plan.delay), ("--score-from", plan.score_from)):
            if value and not splits[0].temporal:
                raise LabError(
                    f"{flag} is for the temporal protocol. "
                    "Add --time COLUMN or --protocol temporal."
                )
        streams.setdefault(splits[0].summary.source, splits)
    return _named_apart([stream for splits in streams.values() for stream in splits])


def data_options_for(plan: Plan, source: str) -> DataOptions:
    """Return the plan's data options, with this dataset's target if `--targets` gives one."""
    named = [dataset for dataset in plan.targets if _is_named(source, dataset)]
    data = replace(plan.data, protocol="holdout") if plan.leakage else plan.data
    data = replace(data, **table_for(plan, source))
    # A path says more than a bare name does.
    return replace(data, target=plan.targets[max(named, key=len)]) if named else data


def table_for(plan: Plan, source: str) -> dict[str, Any]:
    """Return the data options that the plan has for this dataset alone."""
    return next((table for name, table in plan.per_dataset.items() if _is_named(source, name)), {})


def for_chosen_datasets(plan: Plan) -> Plan:
    """Drop the targets of datasets that the plan no longer streams."""
    sources = expand(plan.datasets)
    kept = {k: v for k, v in plan.targets.items() if any(_is_named(name, k) for name in sources)}
    return replace(plan, targets=kept)


def _is_named(source: str, dataset: str) -> bool:
    file = Path(source)
    if dataset in (source, file.name, file.name.partition(".")[0], file.stem):
        return True
    paths = [os.path.realpath(os.path.expanduser(name)) for name in (source, dataset)]  # noqa: PTH111
    return paths[0] == paths[1]


def _named_apart(streams: list[Stream]) -> list[Stream]:
    """Two files of one name must not look like one dataset."""
    names = Counter(stream.summary.name for stream in streams if not stream.summary.split)
    return [
        replace(stream, summary=replace(stream.summary, name=stream.summary.source))
        if names[stream.summary.name] > 1
        else stream
        for stream in streams
    ]
