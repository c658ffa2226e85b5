"""`labconsole run --dry-run`: every check of a real run, and no session."""

from contextlib import closing

from labconsole import text
from labconsole.cli.exits import say
from labconsole.cli.narrating import meter_line
from labconsole.cli.output import print_rows
from labconsole.cli.progress import bar
from labconsole.data.describe import describe
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.preparing import prepare
from labconsole.files import check_writable
from labconsole.power.opening import open_sampler
from labconsole.session.files import new_session_path


def print_dry_run(plan: Plan, output_format: str) -> None:
    check_writable(new_session_path(plan.session).parent, "--session")
    with bar("Checking") as progress:
        prepared = prepare(plan, progress)
        measured_by = _check_meters(plan)
    for line in (
        *(line for stream in prepared.streams for line in describe(stream.summary)),
        measured_by,
    ):
        say(line)
    columns = ("run_id", "dataset", "variant", "seed", "row_order", "segments")
    summaries = ((job.run, job.stream.summary) for job in prepared.jobs)
    rows = [
        (number, data.name, run.variant, run.seed, data.order, len(data.segment_sizes))
        for number, (run, data) in enumerate(summaries, 1)
    ]
    print_rows(columns, rows, output_format)
    say(f"The plan is sound: {text.plural(len(rows), 'run')}. Nothing was recorded.")


def _check_meters(plan: Plan) -> str:
    if plan.cluster:
        from labconsole.experiment.cluster.joining import join_cluster

        with closing(join_cluster(plan)) as cluster:
            return cluster.description
    with closing(open_sampler(plan.meter)) as sampler:
        return meter_line(sampler.info.source, sampler.info.description, sampler.info.reason)
