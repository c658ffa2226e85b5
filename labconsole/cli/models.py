"""`labconsole models` lists the models and their settings."""

import shutil
import textwrap
from dataclasses import astuple

import click

from labconsole.cli import options
from labconsole.cli.output import print_rows
from labconsole.learners import registry
from labconsole.learners.info import ModelInfo
from labconsole.learners.settings import allowed, show
from labconsole.text import printable

_COLUMNS = (
    *("model", "kind", "summary", "defaults", "tasks", "family", "groups"),
    *("max_rows", "max_features", "max_classes"),
)


@click.command("models")
@click.argument("name", required=False)
@options.output_format
def command(name: str | None, output_format: str) -> None:
    """List the models with their defaults, or explain the settings of NAME.

    NAME may also be package.module:Class, or a group, such as `all` for the study's 15.
    """
    groups = registry.list_groups()
    if name is None:
        for warning in registry.plugin_warnings():
            click.echo(f"Warning: {warning}", err=True)
        _list(registry.list_models(), groups, output_format)
    elif name in groups:
        _list([registry.model_info(each) for each in groups[name]], {}, output_format)
    else:
        info = registry.model_info(name)
        _explain(info, output_format)
        remarks = (f"{name} is {_traits(info)}.", registry.missing_extra(info), info.notice)
        click.echo(printable(" ".join(filter(None, remarks))), err=True)


def _list(models: list[ModelInfo], groups: dict[str, tuple[str, ...]], output_format: str) -> None:
    if output_format != "table":
        print_rows(_COLUMNS, list(map(_row, models)), output_format)
        return
    margin = max(map(len, (*(info.name for info in models), *groups))) + 2
    width = max(shutil.get_terminal_size().columns - margin, 30)

    def entry(name: str, lines: list[str]) -> None:
        head = click.style(printable(name).ljust(margin), bold=True)
        click.echo(head + ("\n" + " " * margin).join(lines))

    for info in models:
        install = f"the extra {info.extra}" if info.extra else "the complete install"
        absent = f"; needs {install}" if registry.missing_extra(info) else ""
        about = _wrap(info.summary, width) + _wrap(f"({_traits(info)}{absent})", width)
        defaults = [click.style(line, dim=True) for line in _wrap(_defaults(info), width)]
        entry(info.name, about + defaults)
    if groups:
        click.echo("\nGroups, for --models:")
    for name, members in groups.items():
        entry(name, _wrap(", ".join(members), width))
    click.echo(
        "\nExplain one: labconsole models NAME. Change one: --set MODEL.PARAM=VALUE.", err=True
    )


def _row(info: ModelInfo) -> tuple[object, ...]:
    groups = [name for name, members in registry.list_groups().items() if info.name in members]
    about = (info.name, _kind(info), info.summary, _defaults(info))
    return (*about, " ".join(info.tasks), info.family, " ".join(groups), *astuple(info.limits))


def _traits(info: ModelInfo) -> str:
    limits = str(info.limits) and f"at most {info.limits}"
    traits = (_kind(info), f"for {' and '.join(info.tasks)}", f"family: {info.family}", limits)
    return "; ".join(filter(None, traits))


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
