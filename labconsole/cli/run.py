"""`labconsole run` runs a plan without the console."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from labconsole import garbage
from labconsole.cli import options
from labconsole.cli.ports import ask_about_ports
from labconsole.data.options import REREADING_OPTIONS
from labconsole.errors import LabError
from labconsole.experiment.plan.defaults import with_default_models
from labconsole.experiment.plan.options import METER_OPTIONS, OPTIONS, with_options
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.resume.overrides import FOR_ADDED_MODELS, ResumeOverrides
from labconsole.experiment.supervisor.parent import supervise

_WITH_RESUME = (
    *(*METER_OPTIONS, *FOR_ADDED_MODELS),
    *("models", "seeds", "metric", "save_models", "save_predictions", "cluster", "timeout"),
)


@click.command(
    "run",
    cls=options.PlanCommand,
    short_help="Stream datasets through models, without the console.",
)
@click.argument("datasets", nargs=-1, metavar="[PLAN.toml] [DATASET]...")
@options.run_flags
@click.option(
    "--resume",
    metavar="FILE",
    help="Finish a session, and add any --models or --seeds that it lacks.",
)
@click.option("--retry-failed", is_flag=True, help="With --resume, try failed runs again.")
@click.option("--dry-run", is_flag=True, help="Check and estimate the time; record nothing.")
@options.verbose
@options.output_format
@options.traceback
@options.plan_flags
@click.pass_context
def command(
    context: click.Context,
    /,
    resume: str | None,
    retry_failed: bool,
    dry_run: bool,
    verbose: bool,
    output_format: str,
    traceback: bool,
    **_: Any,
) -> int:
    """Stream datasets through models, with progress on stderr and results on stdout.

    A DATASET is a file, openml:TASK_ID, a name from `labconsole datasets`, or tabzilla for all 36.
    Options override a plan file. Defaults are in brackets.
    """
    typed = {key: value for key, value in options.given(context).items() if key in OPTIONS}
    if not typed.get("datasets"):
        typed.pop("datasets", None)
    if resume is None and retry_failed:
        raise LabError("--retry-failed is for a session that exists. Add --resume FILE.")
    if resume is not None and dry_run:
        from labconsole.cli.dry_run import print_dry_resume

        ask_about_ports(lambda: typed.get("meter", ""))
        session = Path(resume).expanduser()
        print_dry_resume(session, _overrides(typed, retry_failed), output_format, verbose=verbose)
        return 0
    if dry_run:
        from labconsole.cli.dry_run import print_dry_run

        ask_about_ports(lambda: _plan(typed).meter.spec)
        print_dry_run(lambda: _plan(typed), output_format, verbose=verbose)
        return 0
    overrides = None if resume is None else _overrides(typed, retry_failed)
    restart = supervise()
    with garbage.lasting():
        from labconsole.cli.headless import drive, drive_resume, finish

    ask_about_ports(lambda: typed.get("meter", "") if resume else _plan(typed).meter.spec)
    if restart:
        driven = drive_resume(restart.session, restart.overrides, verbose=verbose, after_crash=True)
    elif resume is not None and overrides:
        driven = drive_resume(Path(resume).expanduser(), overrides, verbose=verbose)
    else:
        driven = drive(lambda runner: runner.submit(_plan(typed)), verbose=verbose)
    return finish(driven, output_format, tracebacks=traceback)


def _plan(typed: dict[str, Any]) -> Plan:
    from labconsole.experiment.plan.loading import for_chosen_datasets
    from labconsole.experiment.plan.plan_file import keys_in, read_plan
    from labconsole.experiment.plan.variants import for_chosen_models

    typed = dict(typed)
    arguments = typed.pop("datasets", ())
    files = [name for name in arguments if name.lower().endswith(".toml")]
    if len(files) > 1:
        raise LabError(f"{files[0]} and {files[1]} are both plans. Give one at a time.")
    plan = read_plan(files[0]) if files else Plan()
    # What the file says of a model or a dataset that is no longer chosen is no mistake.
    if datasets := tuple(name for name in arguments if name not in files):
        plan = for_chosen_datasets(replace(plan, datasets=datasets))
    if "models" in typed:
        plan = for_chosen_models(replace(plan, models=typed["models"]))
    given = typed.keys() | (keys_in(files[0]) if files else set())
    return with_default_models(with_options(plan, typed), given)


def _overrides(typed: dict[str, Any], retry_failed: bool) -> ResumeOverrides:
    for key in typed:
        if key not in (*_WITH_RESUME, *REREADING_OPTIONS):
            what = "datasets" if key == "datasets" else OPTIONS[key].flag
            raise LabError(f"A resumed session keeps its own plan. Leave out the {what}.")
    return ResumeOverrides(
        models=typed.get("models", ()),
        seeds=typed.get("seeds", ()),
        metrics=(typed["metric"],) if "metric" in typed else (),
        save_models=typed.get("save_models"),
        save_predictions=typed.get("save_predictions"),
        cluster=typed.get("cluster"),
        timeout=typed.get("timeout"),
        retry_failed=retry_failed,
        meter_options={key: typed[key] for key in METER_OPTIONS if key in typed},
        reading={key: typed[key] for key in REREADING_OPTIONS if key in typed},
        added={key: typed[key] for key in FOR_ADDED_MODELS if key in typed},
    )
