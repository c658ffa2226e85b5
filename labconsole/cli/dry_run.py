"""`labconsole run --dry-run` makes every check of a real run, and no session."""

from collections.abc import Callable
from contextlib import closing

from labconsole import logs, text
from labconsole.cli.narrating import meter_line
from labconsole.cli.output import print_rows
from labconsole.cli.progress import bar
from labconsole.data.describe import describe
from labconsole.exits import say
from labconsole.experiment.jobs.job import Job, devices_of
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.recording.recording import Recording
from labconsole.experiment.runner.prepared import Prepared
from labconsole.experiment.runner.preparing import prepare
from labconsole.files import check_writable
from labconsole.session.events import Event, MeterOpened, Warned
from labconsole.session.files import new_session_path
from labconsole.session.writing.start import MemorySink


def print_dry_run(make_plan: Callable[[], Plan], output_format: str) -> None:
    with logs.output_to_log(), bar("Checking") as progress:
        plan = make_plan()
        check_writable(new_session_path(plan.session).parent, "--session")
        prepared = prepare(plan, progress)
        measured_by = _check_meters(prepared)
    for stream in prepared.streams:
        for line in () if stream.summary.split else describe(stream.summary):
            say(line)
    for line in (*map(str, prepared.notices), *measured_by):
        say(line)
    columns = ("run_id", "dataset", "variant", "seed", "row_order", "segments", "split", "repeat")
    rows = [(number, *_row(job)) for number, job in enumerate(prepared.jobs, 1)]
    print_rows(columns, rows, output_format)
    say(f"The plan is sound: {text.plural(len(rows), 'run')}. Nothing was recorded.")


def _row(job: Job) -> tuple[object, ...]:
    run, data, repeat = job.run, job.stream.summary, job.spec.repeat
    return data.name, run.variant, run.seed, data.order, job.stream.segments, data.split, repeat


def _check_meters(prepared: Prepared) -> list[str]:
    plan = prepared.plan
    if plan.cluster:
        from labconsole.experiment.cluster.joining import join_cluster

        with closing(join_cluster(plan)) as cluster:
            return [cluster.description]
    heard: list[Event] = []
    with closing(Recording(heard.append, memory=MemorySink(keep=False))) as recording:
        recording.open_meters(plan.meter, devices_of(plan, prepared.jobs))
    meters = [meter_line(event) for event in heard if isinstance(event, MeterOpened)]
    return [*meters, *(event.message for event in heard if isinstance(event, Warned))]
