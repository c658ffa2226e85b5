"""`labconsole plan` prints the plan that made a session."""

import click

from labconsole import text
from labconsole.errors import LabError
from labconsole.exits import say


@click.command("plan", short_help="Print the plan that made a session.")
@click.argument("file")
@click.option("--number", type=int, default=1, help="Which plan, if more were queued (1).")
def command(file: str, number: int) -> None:
    """Print the plan that made a session, as TOML for `labconsole run`.

    It has what was decided, the data's fingerprints and the versions.
    """
    import json
    from dataclasses import replace
    from pathlib import Path

    from labconsole.experiment.plan.defaults import with_decisions
    from labconsole.experiment.plan.options import data_options_from
    from labconsole.experiment.plan.plan_file import plan_from_toml, plan_to_toml
    from labconsole.session.events import DatasetAdded, SessionOpened
    from labconsole.session.reading.playback import read_plans, read_table
    from labconsole.session.reading.reader import open_sessions
    from labconsole.session.writing.environment import versions_in

    with open_sessions([file]) as sessions:
        plans = {stored.plan_id: stored for stored in read_plans(sessions)}
        datasets = read_table(sessions, DatasetAdded)
        openings = read_table(sessions, SessionOpened)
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
    plan = with_decisions(plan_from_toml(plans[number].plan), decided)
    loaded = {Path(d.source).resolve(): d.fingerprint for d in datasets if d.plan_id == number}
    known = (name for name in plan.datasets if Path(name).resolve() in loaded)
    before = [opening for opening in openings if opening.t_us <= plans[number].t_us]
    plan = replace(
        plan,
        fingerprints={name: loaded[Path(name).resolve()] for name in known},
        versions=versions_in(before[-1].environment) if before else {},
    )
    for line in plan_to_toml(plan).splitlines():
        print(text.printable(line))
