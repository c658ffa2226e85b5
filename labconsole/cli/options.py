"""Several commands share these options."""

import logging
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import click
from click.core import ParameterSource

from labconsole import __version__, logs
from labconsole.cli.ports import ask_about_ports
from labconsole.errors import LabError
from labconsole.experiment.plan.options import DATA_OPTIONS, METER_OPTIONS, OPTIONS, with_options
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.runner import milestones
from labconsole.option_kinds import Switch
from labconsole.options import Group, Option

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


class PlanCommand(click.Command):
    """Its help has the command's options first, and then a plan's in the console's groups."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {name: [] for name in ("Options", *Group)}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                option = OPTIONS.get(parameter.name or "")
                sections[(option and option.group) or "Options"].append(record)
        for name, records in sections.items():
            if records:
                with formatter.section(name):
                    formatter.write_dl(records, col_max=24)


def parsed_by(parse: Callable[[Any], Any]) -> Callable[[click.Context, Any, Any], Any]:
    return lambda _context, _parameter, value: None if value is None else parse(value)


def given(context: click.Context) -> dict[str, Any]:
    """Return the parameters that the user typed, without the defaults."""
    return {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
    }


def flags(*keys: str) -> Decorator:
    """Adds the flags of these options of a plan. One that is not typed has the value None."""

    def decorate(command: Command) -> Command:
        for key in reversed(keys):
            command = flag_of(OPTIONS[key])(command)
        return command

    return decorate


def flag_of(option: Option) -> Decorator:
    kind = option.kind
    described = f"{option.full_help} Repeatable." if kind.repeatable else option.full_help
    if option.default_text:
        described += f" ({option.default_text})"
    if isinstance(kind, Switch):
        return click.option(f"{option.flag}/--no-{option.flag[2:]}", default=None, help=described)
    return click.option(
        option.flag,
        multiple=True,
        metavar="|".join(kind.choices) or option.metavar,
        callback=lambda _context, _parameter, words: option.from_words(words) if words else None,
        help=described,
    )


def start_debugging() -> None:
    if not logs.debugging():
        logs.start_log(debug=True)
        python = sys.version.split()[0]
        logging.getLogger(__name__).debug("labconsole %s on Python %s", __version__, python)


def unlisted(add_flags: Decorator) -> Callable[[click.Group], click.Group]:
    """Adds the flags to a command, and keeps them out of its help."""

    def decorate(command: click.Group) -> click.Group:
        listed = len(command.params)
        add_flags(command)
        for option in command.params[listed:]:
            cast(click.Option, option).hidden = True
        return command

    return decorate


def _gathered(names: tuple[str, ...], part: str) -> Decorator:
    """Adds the flags, and hands the command that part of a plan in their place."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gather(*args: Any, **values: Any) -> Any:
            typed = {name: value for name in names if (value := values.pop(name)) is not None}
            return command(*args, **values, **{part: getattr(with_options(Plan(), typed), part)})

        return flags(*names)(gather)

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
traceback = click.option("--traceback", is_flag=True, help="Show where each failed run failed.")
verbose = click.option("-v", "--verbose", is_flag=True, help="Print every detail.")
debug = click.option(
    "--debug",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=lambda _context, _parameter, wanted: start_debugging() if wanted else None,
    help=f"Write a log with tracebacks and the sampler's messages (or {logs.DEBUG_VARIABLE}=1).",
)
notify = click.option(
    "--notify",
    metavar="COMMAND",
    expose_value=False,
    callback=lambda context, _parameter, command: _notify_by(command, context),
    help="Run this shell command when the plan ends or a run fails, with the answer on its input.",
)
session = flags("session")
idle = flags("idle")
# What `run` and the console take, and `tune` does not.
run_flags = flags(*(key for key, option in OPTIONS.items() if not option.tunes))
data_options = _gathered(DATA_OPTIONS, "data")


def plan_flags(command: Command) -> Command:
    """Adds what all three take. `--notify` is no option of a plan, so that no file can give it."""
    keys = (key for key, option in OPTIONS.items() if option.tunes and key != "datasets")
    return flags(*keys)(notify(command))


def _notify_by(command: str | None, context: click.Context) -> None:
    if command is None:
        return
    if not command.strip():
        raise LabError("--notify is empty. Give a shell command, such as 'cat >> news.txt'.")

    def listener(milestone: milestones.Milestone) -> None:
        from labconsole.results.notifying import notify

        notify(command, milestone)

    milestones.listeners.append(listener)
    context.call_on_close(lambda: milestones.listeners.remove(listener))


def meter_options(command: Command) -> Command:
    """Adds the meter's flags, and asks about any unknown serial port before the command runs."""

    @wraps(command)
    def ask_first(*args: Any, **values: Any) -> Any:
        if not values.get("ignored_port"):  # `meter --ignore-port` is itself an answer
            ask_about_ports(lambda: values["meter"].spec)
        return command(*args, **values)

    return _gathered(METER_OPTIONS, "meter")(ask_first)


def trust(command: Command) -> Command:
    """Adds what a deployment needs from its user: leave to import code, and secret settings."""
    imports = click.option(
        "--allow-import",
        multiple=True,
        metavar="MODULE:NAME",
        help="Let it import this outside model or metric. Repeatable.",
    )
    secrets = click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="NAME=VALUE",
        callback=lambda _context, _parameter, given: {
            name.rpartition(".")[2]: value for name, _, value in (g.partition("=") for g in given)
        },
        help="Give a secret setting of the model, which is not stored. Repeatable.",
    )
    return imports(secrets(command))
