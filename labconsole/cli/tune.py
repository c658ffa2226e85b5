"""`labconsole tune` searches a model's hyperparameters."""

from dataclasses import replace
from typing import Any

import click

from labconsole.cli import options
from labconsole.cli.output import say_paragraphs
from labconsole.cli.ports import ask_about_ports
from labconsole.experiment.plan.options import OPTIONS, with_options
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.supervisor.parent import supervise
from labconsole.experiment.tuning.spaces import OBJECTIVES, SPACES, TUNE_SHARE
from labconsole.option_kinds import split_list

_DEFAULT_MODELS = {"whole": ("mlp-c",), "stream": ("mlp-c", "imlp-c")}


@click.command(
    "tune", cls=options.PlanCommand, short_help="Search a model's settings for each dataset."
)
@click.argument("datasets", nargs=-1, required=True, metavar="DATASET...")
@click.option(
    "--model",
    metavar="A,B",
    callback=options.parsed_by(split_list),
    help=f"From {', '.join(SPACES)}, or a model of your own "
    "(mlp-c; with --objective stream, imlp-c too).",
)
@click.option("--trials", default=100, metavar="N", help="Trials in all, with earlier ones (100).")
@click.option(
    "--objective",
    type=click.Choice(OBJECTIVES),
    help="Score one fit on the whole stream, or the model as it is streamed "
    "(whole; stream under the temporal protocol).",
)
@click.option(
    "--space",
    multiple=True,
    metavar="MODEL.PARAM=LOW..HIGH|A,B",
    help="Search this setting over a range or a list. Repeatable.",
)
@click.option(
    "--tune-share",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=TUNE_SHARE,
    metavar="SHARE",
    help=f"The first part of a temporal stream, which alone is searched on ({TUNE_SHARE}).",
)
@click.option("--dry-run", is_flag=True, help="Check and estimate the time; record nothing.")
@options.flags("retrain", "history")
@options.verbose
@options.output_format
@options.plan_flags
@click.pass_context
def command(
    context: click.Context,
    /,
    model: tuple[str, ...] | None,
    trials: int,
    objective: str | None,
    space: tuple[str, ...],
    tune_share: float,
    dry_run: bool,
    verbose: bool,
    output_format: str,
    **_: Any,
) -> int:
    """Search settings with Optuna, and write one YAML file a dataset under tuning/.

    No search sees the test set, nor the later part of a temporal stream.
    Give the same command again to go on after an interruption.
    mlp-c and imlp-c load the file by themselves; other models do with `run --tuned`.
    """
    if not dry_run:
        supervise(restarts=False)
    from labconsole.cli.headless import drive, finish
    from labconsole.experiment.plan.loading import load_streams
    from labconsole.experiment.runner.prepared import Prepared
    from labconsole.experiment.tuning.search import prepare_search
    from labconsole.experiment.tuning.tuning_file import describe_tuned
    from labconsole.progress import Progress

    typed = {key: value for key, value in options.given(context).items() if key in OPTIONS}
    # The study searches on the MLP, and calls the outcome mlp-c.
    models = tuple("mlp-c" if name == "mlp" else name for name in model or ())
    plan = with_options(Plan(models=models), typed)
    ask_about_ports(lambda: plan.meter.spec)
    searches: list[Prepared] = []

    def prepare(plan: Plan, progress: Progress) -> Prepared:
        # Only loading a file tells whether its rows have a time.
        temporal = not objective and any(s.temporal for s in load_streams(plan, progress))
        goal = objective or ("stream" if temporal else "whole")
        plan = replace(plan, models=models or _DEFAULT_MODELS[goal])
        searches.append(
            prepare_search(
                plan, progress, objective=goal, trials=trials, ranges=space, share=tune_share
            )
        )
        return searches[0]

    if dry_run:
        from labconsole.cli.dry_run import print_dry_run

        print_dry_run(lambda: plan, output_format, prepare, verbose=verbose)
        return 0
    driven = drive(
        lambda runner: runner.submit(plan, prepare),
        verbose=verbose,
        to_go_on="the same command, in a new session",
    )
    for job in searches[0].jobs:
        if line := describe_tuned(plan, job.stream.summary, job.run.model):
            say_paragraphs(line)
    return finish(driven, output_format)
