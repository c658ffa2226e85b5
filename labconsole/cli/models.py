"""`labconsole models` lists the models and their settings."""

from dataclasses import astuple

import click

from labconsole.cli import options
from labconsole.cli.output import print_rows, print_table, say_paragraphs
from labconsole.learners import registry
from labconsole.learners.info import ModelInfo
from labconsole.learners.settings import allowed, show

_COLUMNS = (
    *("model", "kind", "summary", "defaults", "tasks", "family", "groups"),
    *("max_rows", "max_features", "max_classes"),
)


@click.command("models", short_help="List the models, or explain one's settings.")
@click.argument("name", required=False)
@options.verbose
@options.output_format
def command(name: str | None, verbose: bool, output_format: str) -> None:
    """List the models, or explain the settings of NAME. With --verbose the list has the defaults.

    NAME may also be package.module:Class, or a group, such as `all` for the study's 15.
    """
    groups = registry.list_groups()
    if name is None:
        for warning in registry.plugin_warnings():
            click.echo(f"Warning: {warning}", err=True)
        _list(registry.list_models(), groups, output_format, verbose)
    elif name in groups:
        _list([registry.model_info(each) for each in groups[name]], {}, output_format, verbose)
    else:
        info = registry.model_info(name)
        remarks = (f"{name} is {_traits(info)}.", registry.missing_extra(info), info.notice)
        say_paragraphs(" ".join(filter(None, remarks)))
        _explain(info, output_format)


def _list(
    models: list[ModelInfo], groups: dict[str, tuple[str, ...]], output_format: str, verbose: bool
) -> None:
    if output_format != "table":
        print_rows(_COLUMNS, list(map(_row, models)), output_format)
        return

    def about(info: ModelInfo) -> str:
        install = f"the extra {info.extra}" if info.extra else "the complete install"
        absent = f" (needs {install})" if registry.missing_extra(info) else ""
        details = f" ({_traits(info)}) {_defaults(info)}" if verbose else ""
        return info.summary + absent + details

    for kind, meaning in (("incremental", "updated"), ("cumulative", "retrained")):
        if rows := [(info.name, about(info)) for info in models if _kind(info) == kind]:
            print_table((kind, f"These models are {meaning}"), rows, fold=1)
            print()
    if groups:
        rows = [(name, ", ".join(members)) for name, members in groups.items()]
        print_table(("group", "models"), rows, fold=1)
        print()
    print("`labconsole models NAME` explains a model's settings, and --set changes them.")


def _row(info: ModelInfo) -> tuple[object, ...]:
    groups = [name for name, members in registry.list_groups().items() if info.name in members]
    about = (info.name, _kind(info), info.summary, _defaults(info))
    return (*about, " ".join(info.tasks), info.family, " ".join(groups), *astuple(info.limits))


def _traits(info: ModelInfo) -> str:
    limits = str(info.limits) and f"at most {info.limits}"
    traits = (_kind(info), f"for {' and '.join(info.tasks)}", f"family: {info.family}", limits)
    return "; ".join(filter(None, traits))


def _explain(info: ModelInfo, output_format: str) -> None:
    rows = [(name, p.default, allowed(p), p.help) for name, p in info.parameters.items()]
    if output_format != "table":
        print_rows(("setting", "default", "takes", "meaning"), rows, output_format)
        return
    cells = [(name, show(value), f"{what} ({takes})".strip()) for name, value, takes, what in rows]
    print_table(("setting", "default", "meaning"), cells, fold=2)


def _kind(info: ModelInfo) -> str:
    return "incremental" if info.incremental else "cumulative"


def _defaults(info: ModelInfo) -> str:
    return " ".join(f"{name}={show(each.default)}" for name, each in info.parameters.items())
