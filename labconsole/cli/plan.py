"""`labconsole plan` prints the plan that made a session."""

import click

from labconsole import text
from labconsole.errors import LabError
from labconsole.exits import say


@click.command("plan", short_help="Print the plan that made a session.")
@click.argument("file")
@click.option("--number", type=int, default=1, help="Which plan, if more were queued (1).")
def command(file: str, number: int) -> None:
    """Print the plan that made a session, with what was decided, as TOML for `labconsole run`."""
    import json

    from labconsole.experiment.plan.defaults import with_decisions
    from labconsole.experiment.plan.options import data_options_from
    from labconsole.experiment.plan.plan_file import plan_from_toml, plan_to_toml
    from labconsole.session.events import DatasetAdded
    from labconsole.session.reading.playback import read_plans, read_table
    from labconsole.session.reading.reader import open_sessions

    with open_sessions([file]) as sessions:
        plans = {stored.plan_id: stored.plan for stored in read_plans(sessions)}
        datasets = read_table(sessions, DatasetAdded)
    if not plans:
        raise LabError(f"{file} holds no plan. Give a session that the console or `run` made.")
    held = f"{file} holds {text.plural(len(plans), 'plan')}."
    if number not in plans:
        raise LabError(f"{held} Give a --number from 1 to {len(plans)}.")
    if len(plans) > 1:
        say(f"{held} This is number {number}; choose another with --number.")
    decided = {
        dataset.source: data_options_from(options)
        for dataset in datasets
        if dataset.plan_id == number and (options := json.loads(dataset.summary).get("decided"))
    }
    plan = with_decisions(plan_from_toml(plans[number]), decided)
    for line in plan_to_toml(plan).splitlines():
        print(text.printable(line))
