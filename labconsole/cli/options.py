"""The options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import click
from click.core import ParameterSource

from labconsole.data.options import DATE_ORDERS, ORDERS, PREPROCESSING
from labconsole.experiment.plan.options import DATA_OPTIONS, METER_OPTIONS, with_options
from labconsole.experiment.plan.parsing import parse_roles, parse_seeds, parse_settings, split_list
from labconsole.experiment.plan.plan import DECISIONS, DEVICES, Plan

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def parsed_by(parse: Callable[[Any], Any]) -> Callable[[click.Context, Any, Any], Any]:
    return lambda _context, _parameter, value: None if value is None else parse(value)


def given(context: click.Context) -> dict[str, Any]:
    """The parameters that the user typed, as opposed to defaults."""
    return {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
    }


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def unlisted(flags: Decorator) -> Callable[[click.Group], click.Group]:
    """Adds the flags to a command, and keeps them out of its help."""

    def decorate(command: click.Group) -> click.Group:
        listed = len(command.params)
        flags(command)
        for option in command.params[listed:]:
            cast(click.Option, option).hidden = True
        return command

    return decorate


def _gathered(flags: Decorator, names: tuple[str, ...], part: str) -> Decorator:
    """Adds the flags, and hands the command that part of a plan in their place."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gather(*args: Any, **values: Any) -> Any:
            own = {name: value for name in names if (value := values.pop(name)) is not None}
            return command(*args, **values, **{part: getattr(with_options(Plan(()), own), part)})

        return flags(gather)

    return decorate


output_format = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    help="How to print the rows.",
)
alpha = click.option(
    "--alpha", type=float, default=1.0, help="Weight of inference energy in NetScore-T (1)."
)
session = click.option(
    "--session", metavar="FILE", help="The new session file (one in sessions/). Never overwritten."
)
idle = click.option(
    "--idle", type=float, metavar="SECONDS", help="Idle baseline to take (60 on a real meter)."
)

data_flags = _together(
    click.option("--target", metavar="COLUMN", help="The class column (the last)."),
    click.option(
        "--order",
        type=click.Choice(ORDERS),
        help="Row order (original for files and drift, else shuffled).",
    ),
    click.option(
        "--preprocess",
        type=click.Choice(PREPROCESSING),
        help="The rows that preprocessing is fitted on (stream).",
    ),
    click.option("--segment-size", type=int, metavar="ROWS", help="Rows a segment (500 to 1000)."),
    click.option("--segment-by", metavar="COLUMN", help="A column whose values are the segments."),
    click.option("--drop", multiple=True, metavar="COLUMN", help="Leave a column out. Repeatable."),
    click.option(
        "--categorical", multiple=True, metavar="COLUMN", help="One-hot a column. Repeatable."
    ),
    click.option("--delimiter", metavar="CHAR", help="Between a file's cells (detected)."),
    click.option("--decimal", metavar="point|comma", help="A file's decimal mark (detected)."),
    click.option("--encoding", metavar="NAME", help="A file's text encoding (detected)."),
    click.option("--header/--no-header", default=None, help="Whether a file names its columns."),
    click.option("--skip-rows", type=int, metavar="N", help="Lines above the table (detected)."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--date-order", type=click.Choice(DATE_ORDERS), help="For dates like 01/02/2024."),
)
meter_flags = _together(
    click.option(
        "--meter",
        metavar="METER",
        help="auto, pmd[:PORT], rapl, nvml, rapl+nvml, estimate, emulated or none (auto).",
    ),
    click.option("--baud", type=int, metavar="RATE", help="A PMD-USB's rate, to 921600 (115200)."),
    click.option(
        "--roles",
        multiple=True,
        metavar="CHANNEL=ROLE,...",
        callback=parsed_by(parse_roles),
        help="What a channel feeds: cpu, gpu, other or ignored.",
    ),
    click.option(
        "--core-watts", type=float, metavar="WATTS", help="What estimate charges a busy core (15)."
    ),
)
# What `run` and the console take, and `tune` does not.
run_flags = _together(
    click.option(
        "--models",
        metavar="A,B",
        callback=parsed_by(split_list),
        help="Names, package.module:Class, or all for the study's 15 (imlp,lightgbm).",
    ),
    click.option("--seeds", metavar="0,1,2", callback=parsed_by(parse_seeds), help="(42)"),
    click.option("--tuned/--no-tuned", default=None, help="Use what `labconsole tune` found."),
    click.option("--save-models", metavar="DIR", help="Save each run's last model there."),
)
# What all three take.
plan_flags = _together(
    click.option(
        "--set",
        multiple=True,
        metavar="MODEL.PARAM=VALUE",
        callback=parsed_by(parse_settings),
        help="Change a model's setting. Repeatable. In a run, a list of values makes variants.",
    ),
    click.option(
        "--decision",
        type=click.Choice(DECISIONS),
        help="balanced divides probabilities by the class shares seen so far (argmax).",
    ),
    click.option("--threads", type=int, metavar="N", help="Threads for every library (1)."),
    click.option("--device", type=click.Choice(DEVICES), help="Where networks run (auto)."),
    session,
    click.option("--tuning-dir", metavar="DIR", help="Where tuning files are kept (tuning)."),
    click.option("--cluster", metavar="local|ADDRESS", help="Spread the work over Dask workers."),
    click.option("--workers", type=int, metavar="N", help="Size of a local cluster (all cores)."),
    meter_flags,
    idle,
    data_flags,
)

data_options = _gathered(data_flags, DATA_OPTIONS, "data")
meter_options = _gathered(meter_flags, tuple(METER_OPTIONS), "meter")
