"""The `labconsole` command."""

import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from labconsole import __version__, text
from labconsole.cli import options
from labconsole.cli.console import open_console
from labconsole.cli.exits import Exit, Signalled, say
from labconsole.errors import Cancelled, LabError, suggest

_COMMANDS = ("run", "sql", "report", "tune", "plan", "meter", "measure", "datasets", "models")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return (
            import_module(f"labconsole.cli.{cmd_name}").command if cmd_name in _COMMANDS else None
        )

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
@click.option("--replay", metavar="FILE", help="Print a session's course and results, headless.")
@options.output_format
@options.alpha
@click.version_option(__version__, prog_name="labconsole")
@click.pass_context
def _labconsole(
    ctx: click.Context, /, replay: str | None, output_format: str, alpha: float, **plan: Any
) -> None:
    """Measure what machine learning costs in joules.

    Without a command it opens the console, and takes the options of `labconsole run`, such as
    --meter and --models. Given a session file, it plays that back in the console.
    """
    given = options.given(ctx)
    typed = {name: given.pop(name) for name in plan if name in given}
    alone = ctx.invoked_subcommand is None
    if replay is not None and not alone:
        raise LabError("--replay takes one file and no command. For several, use `labconsole sql`.")
    if typed and (replay is not None or not alone):
        flag = f"--{next(iter(typed)).replace('_', '-')}"
        raise LabError(
            f"Here {flag} is for the console's runs. Leave it out, or put it after a command."
        )
    if replay is None and given:
        raise LabError("Here --format and --alpha serve --replay. Put them after the command.")
    if replay is not None:
        from labconsole.cli.replay import print_replay

        print_replay(Path(replay), output_format, alpha)
    elif alone:
        open_console(None, typed)


@click.command()
@click.argument("file")
def _play(file: str) -> None:
    """Play a session back in the console."""
    from labconsole.session.reader import open_sessions

    open_sessions([file]).close()
    open_console(Path(file), {})


def main(args: list[str] | None = None) -> None:
    try:
        status = _labconsole.main(args, prog_name="labconsole", standalone_mode=False)
        sys.stdout.flush()
    except LabError as error:
        status = _refuse(str(error))
    except click.ClickException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "labconsole")
        status = _refuse(f"{' '.join(error.format_message().split())} See `{command} --help`.")
    except Signalled as stop:
        status = stop.status
    except (click.Abort, KeyboardInterrupt, Cancelled):
        status = Exit.INTERRUPTED
    except BrokenPipeError:
        # As after `| head`. Or Python would complain again as it flushes on its way out.
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = Exit.OK
    sys.exit(status or Exit.OK)


def _refuse(message: str) -> int:
    say(f"labconsole: {text.printable(message)}")
    return Exit.BAD_INPUT
