"""`--dry-run` makes every check of a real run and estimates its time, and records nothing."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from labconsole import logs, text
from labconsole.cli.narrating import dataset_lines, meter_line
from labconsole.cli.output import print_paragraphs, print_rows, say_paragraphs
from labconsole.cli.progress import bar
from labconsole.exits import say
from labconsole.experiment.estimate.estimating import Duration, estimate
from labconsole.experiment.jobs.job import Job, devices_of
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.recording.recording import Recording
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.resume.remaining import remainder_of
from labconsole.experiment.runner.prepared import Prepared
from labconsole.experiment.runner.preparing import prepare
from labconsole.files import check_writable
from labconsole.progress import Progress
from labconsole.session.events import Event, MeterOpened, Warned
from labconsole.session.files import new_session_path
from labconsole.session.writing.start import MemorySink

_COLUMNS = ("dataset", "variant", "seed", "row_order", "segments", "split", "repeat")


def print_dry_run(
    make_plan: Callable[[], Plan],
    output_format: str,
    preparer: Callable[[Plan, Progress], Prepared] = prepare,
    *,
    verbose: bool,
) -> None:
    with logs.output_to_log(), bar("Checking") as progress:
        plan = make_plan()
        check_writable(new_session_path(plan.session).parent, "--session")
        prepared = preparer(plan, progress)
    for stream in prepared.streams:
        say_paragraphs(*dataset_lines(stream.summary, verbose=verbose))
    say_paragraphs(*map(str, prepared.notices))
    _print_runs(prepared.plan, dict(enumerate(prepared.jobs, 1)), output_format, verbose)
    say(f"The plan is sound: {text.plural(len(prepared.jobs), 'run')}. Nothing was recorded.")


def print_dry_resume(
    path: Path, overrides: ResumeOverrides, output_format: str, *, verbose: bool
) -> None:
    with logs.output_to_log(), bar("Checking") as progress:
        left = remainder_of(path, overrides, progress, dry_run=True)
    say_paragraphs(*left.notes)
    if left.plan is None:
        say(f"Nothing is left to do in {path}.")
        return
    again = [replace(job, first_segment=0) for job in left.disturbed]
    added = [job for prepared in left.additions for job in prepared.jobs]
    jobs: dict[int, Job] = {job.run.run_id: job for job in (*left.jobs, *again)}
    jobs |= enumerate(added, max(left.stored.runs, default=0) + 1)
    _print_runs(left.plan, jobs, output_format, verbose, left.imprecise)
    say(f"{path} has {text.plural(len(jobs), 'run')} left. Nothing was recorded.")


def _print_runs(
    plan: Plan,
    jobs: Mapping[int, Job],
    output_format: str,
    verbose: bool,
    imprecise: Sequence[Job] = (),
) -> None:
    with logs.output_to_log(), bar("Checking") as progress:
        source, lines = _check_meters(plan, list(jobs.values()), verbose)
        for line in lines:
            progress.say(line)
        expected = estimate(list(jobs.values()), progress, source=source, finished=imprecise)
    rows = [(number, *_row(job), *_seconds(expected.runs[job])) for number, job in jobs.items()]
    if verbose or output_format != "table":
        print_rows(("run_id", *_COLUMNS, "seconds_low", "seconds_high"), rows, output_format)
    (print_paragraphs if output_format == "table" else say_paragraphs)(*expected.lines())


def _row(job: Job) -> tuple[object, ...]:
    run, data, repeat = job.run, job.stream.summary, job.spec.repeat
    return data.name, run.variant, run.seed, data.order, job.stream.segments, data.split, repeat


def _seconds(duration: Duration) -> tuple[int | None, int | None]:
    return (None, None) if duration.unknown else (int(duration.low), int(duration.high) + 1)


def _check_meters(plan: Plan, jobs: Sequence[Job], verbose: bool) -> tuple[str | None, list[str]]:
    """Return the meter's source, and some lines that describe what would measure the plan."""
    if plan.cluster:
        from labconsole.experiment.cluster.joining import join_cluster

        with closing(join_cluster(plan)) as cluster:
            return None, [cluster.description]
    heard: list[Event] = []
    with closing(Recording(heard.append, memory=MemorySink(keep=False))) as recording:
        recording.open_meters(plan.meter, devices_of(plan, jobs))
        source = recording.meter.source
    meters = [meter_line(e, verbose=verbose) for e in heard if isinstance(e, MeterOpened)]
    return source, [*meters, *(event.message for event in heard if isinstance(event, Warned))]
