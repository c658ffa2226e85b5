"""`labconsole models`: the models on offer, and their settings."""

import shutil
import textwrap

import click

from labconsole.cli import options
from labconsole.cli.output import print_rows
from labconsole.learners import registry
from labconsole.learners.info import ModelInfo
from labconsole.learners.settings import allowed, show
from labconsole.text import printable


@click.command("models")
@click.argument("name", required=False)
@options.output_format
def command(name: str | None, output_format: str) -> None:
    """List the models with their defaults, or explain the settings of NAME.

    NAME may also be package.module:Class, or `all` for the study's 15.
    """
    if name is None:
        for warning in registry.plugin_warnings():
            click.echo(f"Warning: {warning}", err=True)
        _list(registry.list_models(), output_format)
    elif name == "all":
        _list([registry.model_info(each) for each in registry.STUDY_MODELS], output_format)
    else:
        info = registry.model_info(name)
        _explain(info, output_format)
        remarks = (f"{name} is {_kind(info)}.", registry.missing_extra(info))
        click.echo(printable(info.notice or " ".join(filter(None, remarks))), err=True)


def _list(models: list[ModelInfo], output_format: str) -> None:
    if output_format != "table":
        rows = [(info.name, _kind(info), info.summary, _defaults(info)) for info in models]
        print_rows(("model", "kind", "summary", "defaults"), rows, output_format)
        return
    margin = max(len(info.name) for info in models) + 2
    width = max(shutil.get_terminal_size().columns - margin, 30)
    for info in models:
        absent = f"; needs the extra {info.extra}" if registry.missing_extra(info) else ""
        summary = _wrap(f"{info.summary} ({_kind(info)}{absent})", width)
        defaults = [click.style(line, dim=True) for line in _wrap(_defaults(info), width)]
        name = click.style(printable(info.name).ljust(margin), bold=True)
        click.echo(name + ("\n" + " " * margin).join(summary + defaults))
    click.echo(
        "\nExplain one: labconsole models NAME. Change one: --set MODEL.PARAM=VALUE.", err=True
    )


def _wrap(line: str, width: int) -> list[str]:
    return textwrap.wrap(printable(line), width, break_long_words=False, break_on_hyphens=False)


def _explain(info: ModelInfo, output_format: str) -> None:
    for_reading = output_format == "table"
    rows = [
        (name, show(each.default) if for_reading else each.default, allowed(each), each.help)
        for name, each in info.parameters.items()
    ]
    print_rows(("setting", "default", "takes", "meaning"), rows, output_format)


def _kind(info: ModelInfo) -> str:
    return "incremental" if info.incremental else "cumulative"


def _defaults(info: ModelInfo) -> str:
    return " ".join(f"{name}={show(each.default)}" for name, each in info.parameters.items())
