"""This is the entry point of the `labconsole` command."""

import gc
import logging
import os
import sys
from importlib import import_module
from pathlib import Path
from traceback import format_exc, format_tb
from typing import Any

import click

from labconsole import __version__, logs
from labconsole.cli import options
from labconsole.cli.console import open_console
from labconsole.cli.output import say_paragraphs
from labconsole.errors import Cancelled, LabError, suggest
from labconsole.exits import Exit, Signalled, fill_closed_streams, say, silence_stdout
from labconsole.experiment.runner import milestones
from labconsole.experiment.supervisor import parent as supervisor
from labconsole.experiment.supervisor import supervised
from labconsole.libraries import naming_missing
from labconsole.spinning import stop_spinning

_COMMANDS = (
    "run",
    "sessions",
    "annotate",
    "verify",
    "sql",
    "report",
    "table",
    "tune",
    "plan",
    "meter",
    "measure",
    "compare",
    "advise",
    "deploy",
    "predict",
    "update",
    "status",
    "datasets",
    "models",
)


_logger = logging.getLogger(__name__)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"labconsole.cli.{cmd_name}").command
        has_debug = any(parameter.name == "debug" for parameter in command.params)
        return command if has_debug else options.debug(command)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in _COMMANDS:
            return super().resolve_command(ctx, args)
        if "." in args[0] or "/" in args[0] or Path(args[0]).is_file():
            return "", _play, args
        raise LabError(f"There is no command {args[0]!r}. {suggest(args[0], _COMMANDS)}")


@options.unlisted(options.run_flags)
@options.unlisted(options.plan_flags)
@click.group(
    cls=_Commands,
    invoke_without_command=True,
    subcommand_metavar="[FILE.duckdb | COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option("--replay", metavar="FILE", help="Print a session's results, without the console.")
@options.verbose
@options.output_format
@options.alpha
@click.option("--intensity", metavar="GRAMS", type=float, help="CO2e a kWh, to add emissions.")
@options.traceback
@options.debug
@click.version_option(__version__, prog_name="labconsole")
@click.pass_context
def _labconsole(
    ctx: click.Context,
    /,
    replay: str | None,
    verbose: bool,
    output_format: str,
    alpha: float,
    intensity: float | None,
    traceback: bool,
    **plan: Any,
) -> None:
    """Measure what machine learning costs in joules.

    Without a command it opens the console, and takes the options of `labconsole run`, such as
    --meter and --models. Given a session file, it plays that back in the console.
    """
    given = options.given(ctx)
    typed = {name: given.pop(name) for name in plan if name in given}
    metric = None if replay is None else typed.pop("metric", None)
    alone = ctx.invoked_subcommand is None
    if replay is not None and not alone:
        raise LabError("--replay takes one file and no command. For several, use `labconsole sql`.")
    if (typed or milestones.listeners) and (replay is not None or not alone):
        flag = f"--{next(iter(typed), 'notify').replace('_', '-')}"
        raise LabError(
            f"Here {flag} is for the console's runs. Leave it out, or put it after a command."
        )
    if replay is None and given:
        raise LabError(
            "Here --verbose, --format, --alpha, --intensity and --traceback serve --replay. "
            "Put them after the command."
        )
    if replay is not None:
        from labconsole.cli.replay import print_replay

        print_replay(Path(replay), output_format, alpha, metric, intensity, verbose=verbose)
        if traceback:
            from labconsole.cli.tracebacks import say_tracebacks

            say_tracebacks(Path(replay))
    elif alone:
        open_console(None, typed)


@click.command()
@options.debug
@click.argument("file")
def _play(file: str) -> None:
    """Play a session back in the console."""
    from labconsole.session.reading.reader import open_sessions

    open_sessions([file]).close()
    open_console(Path(file), {})


def main(args: list[str] | None = None) -> None:
    """Without `args` it is the program itself, and may fork and take over the standard streams."""
    if args is None:
        fill_closed_streams()
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        supervisor.allow_forking()
        stop_spinning()
    if os.environ.get(logs.DEBUG_VARIABLE, "").lower() not in ("", "0", "false", "no"):
        options.start_debugging()
    status = _run(args)
    if log := logs.end_log():
        say(f"The log, with anything that models printed, is in {log}")
    supervised.announce(exit_status=status)
    if args is None:
        silence_stdout()  # a model's thread or exit handler may still print
        gc.freeze()  # Python would otherwise search every library's objects for garbage.
    sys.exit(status)


def _run(args: list[str] | None) -> int:
    try:
        with naming_missing("This command"):
            status = _labconsole.main(args, prog_name="labconsole", standalone_mode=False)
        sys.stdout.flush()
    except LabError as error:
        return _refuse(str(error))
    except click.ClickException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "labconsole")
        return _refuse(f"{' '.join(error.format_message().split())} See `{command} --help`.")
    except Signalled as stop:
        return stop.status
    except (click.Abort, KeyboardInterrupt, Cancelled):
        return Exit.INTERRUPTED
    except SystemExit as leaving:
        return leaving.code if isinstance(leaving.code, int) else Exit.OK
    except BrokenPipeError:  # as after `| head`
        return Exit.OK
    except OSError as error:
        what = f"use {error.filename}" if error.filename else "write the output"
        _refuse(f"Cannot {what}: {error.strerror or error}. All that was recorded is stored.")
        return Exit.RUN_FAILED
    except Exception:
        _logger.exception("labconsole failed")
        for line in format_exc().splitlines():
            say(line)
        return Exit.RUN_FAILED
    return status or Exit.OK


def _refuse(message: str) -> int:
    # The message may quote a cell of the user's table, so the log gets only the place.
    _logger.debug("Traceback of the refusal:\n%s", "".join(format_tb(sys.exc_info()[2])))
    say_paragraphs(f"labconsole: {message}")
    return Exit.BAD_INPUT
