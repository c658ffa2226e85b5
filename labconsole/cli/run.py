"""`labconsole run`: a plan, headless."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from labconsole.cli import options
from labconsole.cli.exits import say
from labconsole.errors import LabError
from labconsole.experiment.plan.options import METER_OPTIONS, with_options
from labconsole.experiment.plan.plan import Plan

_WITH_RESUME = (*METER_OPTIONS, "models", "save_models", "cluster")


@click.command("run", short_help="Stream datasets through models, without the console.")
@click.argument("datasets", nargs=-1, metavar="[PLAN.toml] [DATASET]...")
@options.run_flags
@click.option("--resume", metavar="FILE", help="Finish an interrupted session.")
@click.option("--dry-run", is_flag=True, help="Check everything and list the runs; record nothing.")
@options.output_format
@options.plan_flags
@click.pass_context
def command(
    context: click.Context, /, resume: str | None, dry_run: bool, output_format: str, **_: Any
) -> int:
    """Stream datasets through models, with progress on stderr and results on stdout.

    A DATASET is a file, openml:TASK_ID, a name from `labconsole datasets`, or tabzilla for all 36.
    Options override a plan file. Defaults are in brackets.
    """
    own = ("resume", "dry_run", "output_format")
    typed = {name: value for name, value in options.given(context).items() if name not in own}
    if resume is not None:
        if dry_run:
            raise LabError("--dry-run is for a new plan. To see what is left, use --replay.")
        return _resume(Path(resume).expanduser(), typed, output_format)
    plan = _plan(typed)
    if dry_run:
        from labconsole.cli.dry_run import print_dry_run

        print_dry_run(plan, output_format)
        return 0
    from labconsole.cli.headless import drive, finish

    path = drive(lambda runner: runner.submit(plan))
    assert path
    return finish(path, output_format)


def _plan(typed: dict[str, Any]) -> Plan:
    from labconsole.experiment.plan.plan_file import read_plan

    arguments = typed.pop("datasets", ())
    files = [name for name in arguments if name.lower().endswith(".toml")]
    if len(files) > 1:
        raise LabError(f"{files[0]} and {files[1]} are both plans. Give one at a time.")
    plan = read_plan(files[0]) if files else Plan(())
    if datasets := tuple(name for name in arguments if name not in files):
        typed["datasets"] = datasets
    if "models" in typed:
        # The file's settings for a model that is no longer chosen are no mistake.
        from labconsole.learners.registry import expand_models

        models = expand_models(typed["models"])
        kept = {
            key: each for key, each in plan.settings.items() if key.rpartition(".")[0] in models
        }
        plan = replace(plan, settings=kept)
    return with_options(plan, typed)


def _resume(path: Path, typed: dict[str, Any], output_format: str) -> int:
    from labconsole.cli.headless import drive, finish
    from labconsole.experiment.plan.plan_file import plan_from_toml
    from labconsole.session.events import RunQueued
    from labconsole.session.playback import read_events
    from labconsole.session.reader import open_sessions

    for name, value in typed.items():
        if name not in _WITH_RESUME and value != ():
            what = "datasets" if name == "datasets" else f"--{name.replace('_', '-')}"
            raise LabError(f"A resumed session keeps its own plan. Leave out the {what}.")
    with open_sessions([path]) as sessions:
        earlier = read_events(sessions, epochs=False)
        plans = sessions.query("SELECT plan FROM plans ORDER BY plan_id DESC LIMIT 1").rows
    if any(isinstance(event, RunQueued) and event.kind == "measure" for event in earlier):
        raise LabError(f"{path} measured another program, which cannot be resumed. Run it again.")
    meter = None
    if changes := {name: typed.pop(name) for name in METER_OPTIONS if name in typed}:
        stored = plan_from_toml(plans[0][0]) if plans else Plan(())
        kind = {"meter": stored.meter.spec.partition(":")[0]}
        meter = with_options(stored, kind | changes).meter
    typed.pop("datasets", None)
    if not drive(lambda runner: runner.resume(path, meter=meter, **typed), earlier=earlier):
        say(f"Nothing is left to do in {path}.")
    return finish(path, output_format)
