"""Checks a plan and loads its data."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from labconsole.data.loading import load_stream
from labconsole.data.sources import expand
from labconsole.data.stream import Stream
from labconsole.errors import LabError
from labconsole.experiment.plan.plan import Plan
from labconsole.files import check_writable
from labconsole.learners.runtime import resolve_device

Progress = Callable[[str, float | None], None]


def check_plan(plan: Plan) -> None:
    if not plan.datasets:
        raise LabError("No dataset was chosen. Give one or more, such as `labconsole run digits`.")
    if not plan.seeds:
        raise LabError("No seed was chosen. Give one or more, such as --seeds 0,1,2.")
    if plan.workers is not None and plan.cluster != "local":
        raise LabError("--workers sets the size of a local cluster. Add --cluster local.")
    if plan.save_models:
        check_writable(Path(plan.save_models).expanduser(), "--save-models")
    if plan.device == "cuda" and plan.cluster in (None, "local"):
        resolve_device(plan.device, network=True)


def load_streams(plan: Plan, progress: Progress) -> list[Stream]:
    sources = expand(plan.datasets)
    streams: dict[str, Stream] = {}
    for index, source in enumerate(sources):

        def report(message: str, fraction: float | None, done: int = index) -> None:
            progress(message, (done + (fraction or 0)) / len(sources))

        report(f"Loading {Path(source).name}", 0)
        stream = load_stream(source, plan.data, report)
        streams.setdefault(stream.summary.source, stream)
    return _named_apart(list(streams.values()))


def _named_apart(streams: list[Stream]) -> list[Stream]:
    """Two files of one name must not look like one dataset."""
    names = [stream.summary.name for stream in streams]
    return [
        replace(stream, summary=replace(stream.summary, name=stream.summary.source))
        if names.count(stream.summary.name) > 1
        else stream
        for stream in streams
    ]
