"""`labconsole compare` finds which of several commands costs less energy, and how surely."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from labconsole.cli import options
from labconsole.cli.output import say_paragraphs
from labconsole.errors import LabError
from labconsole.exits import Exit, Signalled, on_signals, say, stop
from labconsole.experiment.plan.plan import DEFAULT_ROUNDS, Plan
from labconsole.option_kinds import Invalid, Share
from labconsole.power.identity import kind_of
from labconsole.power.settings import MeterSettings

if TYPE_CHECKING:
    from labconsole.experiment.own_code.comparing import Schedule
    from labconsole.experiment.own_code.earlier import EarlierSession
    from labconsole.power.readings import MeterInfo

_REPEATS_BEFORE_PRECISION = 5
_MOST_REPEATS = 10_000


def _parse_margin(written: str) -> float:
    """A bare 5 is refused, since it would mean 500% and let everything pass."""
    limit = 1000 if written.strip().endswith("%") else 1
    try:
        return Share("", lambda share: 0 <= share < limit).parse(written)
    except Invalid as error:
        raise LabError(f"--fail-above is {written!r}. Give a share such as 5% or 0.05.") from error


@click.command("compare", short_help="Find which of several commands costs less energy.")
@click.argument("commands", nargs=-1, required=True, metavar="'COMMAND'...")
@click.option(
    "--repeats",
    type=click.IntRange(1, _MOST_REPEATS),
    metavar="N",
    help=f"Rounds ({DEFAULT_ROUNDS}), or with --precision the fewest "
    f"({_REPEATS_BEFORE_PRECISION}).",
)
@options.flags("precision", "max_repeats")
@click.option(
    "--warmup",
    type=click.IntRange(0, _MOST_REPEATS),
    default=1,
    metavar="N",
    help="Unmeasured rounds to run first (1).",
)
@click.option(
    "--prepare",
    multiple=True,
    metavar="COMMAND",
    help="Run this, unmeasured, before every run. Give one, or one for each command.",
)
@click.option("--name", "names", multiple=True, help="What to call a command. Give one for each.")
@click.option(
    "-L",
    "--parameter-list",
    "parameters",
    nargs=2,
    multiple=True,
    metavar="NAME A,B",
    help="Run each command with every value in place of {NAME}. Repeatable.",
)
@options.flags("timeout")
@click.option("--show-output", is_flag=True, help="Show the commands' output, on stderr.")
@click.option(
    "--fail-above",
    metavar="SHARE",
    callback=options.parsed_by(_parse_margin),
    help="Exit with 3 if a command is surely costlier than the reference by more, such as 5%.",
)
@click.option("--against", metavar="SESSION", help="Take the reference from an earlier session.")
@click.option("--reference", metavar="NAME", help="Which command of that session (its first).")
@options.output_format
@options.session
@options.idle
@options.meter_options
def command(
    *,
    fail_above: float | None,
    against: str | None,
    reference: str | None,
    output_format: str,
    parameters: tuple[tuple[str, str], ...],
    session: str | None,
    idle: float | None,
    meter: MeterSettings,
    **given: Any,
) -> int:
    """Run each COMMAND in a shell, in shuffled rounds, and compare its energy with the first's.

    \b
      labconsole compare 'python old.py' 'python new.py' --precision 2%
      labconsole compare -L threads 1,2,4 'python train.py --threads {threads}'
      labconsole compare 'python train.py' --against main.duckdb --fail-above 5%
    """
    from labconsole.cli.compare_output import costlier_rows, print_comparison
    from labconsole.cli.progress import bar
    from labconsole.experiment.own_code.comparing import Rounds
    from labconsole.experiment.own_code.earlier import read_earlier
    from labconsole.experiment.own_code.session import measuring_session
    from labconsole.experiment.own_code.shell import adopting_orphans
    from labconsole.results.command_rows import comparison_rows

    schedule = _schedule(**given).over(parameters)
    if reference is not None and against is None:
        raise LabError("--reference names a command of an earlier session. Give --against too.")
    earlier = None if against is None else read_earlier(against, reference)
    if earlier and reference is None and earlier.other_commands:
        say(f"The reference is {earlier.reference.name}. --reference chooses another of {against}.")
    if fail_above is not None:
        _check_that_it_can_fail(schedule, earlier)
    check = partial(_check_meter, meter, earlier, gated=fail_above is not None)
    rounds, status = None, int(Exit.OK)
    try:
        with (
            on_signals(stop),
            adopting_orphans(),
            measuring_session(session, meter, idle, say, check) as recording,
        ):
            if earlier and (warning := earlier.machine_warning()):
                recording.recorder.warn(warning)
            rounds = Rounds(recording, schedule, first_is_reference=earlier is None)
            try:
                with bar("Comparing") as progress:
                    rounds.run(progress, progress.say)
            finally:
                rounds.settle()
    except Signalled as signalled:
        status = signalled.status
        say("Interrupted. The figures are of the runs that had finished.")
    except LabError as error:
        if rounds is None:
            raise
        say_paragraphs(f"labconsole: {error}")
        return Exit.RUN_FAILED
    if rounds is None:
        return status
    measured = rounds.series if output_format == "table" else rounds.stored_series()
    series = [earlier.reference, *measured] if earlier else measured
    rows = comparison_rows(series, recording.meter.source)
    print_comparison(rows, recording, output_format)
    if status or any(row.error for row in rows):
        return status or Exit.RUN_FAILED
    if fail_above is None:
        return Exit.OK
    if costlier_rows(rows, fail_above):
        return Exit.COSTLIER
    for row in rows[1:]:
        if row.doubt and (row.ratio_high is None or row.ratio_high > 1 + fail_above):
            say_paragraphs(f"labconsole: --fail-above cannot judge {row.name}: {row.doubt.reason}.")
            return Exit.RUN_FAILED
    if unknown := [row.name for row in rows[1:] if row.ratio_low is None]:
        say_paragraphs(
            f"labconsole: {unknown[0]} has too few joules for --fail-above. Check the meter."
        )
        return Exit.RUN_FAILED
    return Exit.OK


def _schedule(repeats: int | None, max_repeats: int | None, **given: Any) -> "Schedule":
    from labconsole.experiment.own_code.comparing import Schedule

    most = max_repeats or Plan().max_repeats
    if given["precision"] is None:
        if max_repeats:
            raise LabError("--max-repeats limits --precision. Give that too, or use --repeats.")
        return Schedule(repeats=repeats or DEFAULT_ROUNDS, max_repeats=0, **given)
    if repeats and max_repeats and repeats > max_repeats:
        raise LabError(f"--repeats {repeats} is more than --max-repeats {max_repeats}. Lower it.")
    fewest = repeats or min(_REPEATS_BEFORE_PRECISION, most)
    return Schedule(repeats=fewest, max_repeats=most, **given)


def _check_that_it_can_fail(schedule: "Schedule", earlier: "EarlierSession | None") -> None:
    if earlier is None and len(schedule.commands) < 2:
        raise LabError("--fail-above needs a reference. Give two commands, or --against SESSION.")
    if max(schedule.repeats, schedule.max_repeats) < 2:
        raise LabError("One run has no interval, so --fail-above cannot fail. Raise --repeats.")
    if earlier and len(earlier.reference.measurements) < 2:
        raise LabError(
            f"{earlier.path} has one run of the reference, which gives no interval, so "
            "--fail-above cannot fail. Record it with `labconsole compare`."
        )


def _check_meter(
    settings: MeterSettings, earlier: "EarlierSession | None", meter: "MeterInfo", *, gated: bool
) -> None:
    if gated and not kind_of(meter.source).has_readings:
        raise LabError("Without a meter there are no joules for --fail-above. Choose a --meter.")
    if earlier:
        earlier.check_meter(meter, settings)
