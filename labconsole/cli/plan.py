"""`labconsole plan` prints the plan that made a session."""

import click

from labconsole import text
from labconsole.errors import LabError
from labconsole.exits import say


@click.command("plan", short_help="Print the plan that made a session.")
@click.argument("file")
@click.option("--number", type=int, default=1, help="Which plan, if more were queued (1).")
def command(file: str, number: int) -> None:
    """Print the plan that made a session, as TOML that `labconsole run` takes."""
    from labconsole.session.reading.playback import read_plans
    from labconsole.session.reading.reader import open_sessions

    with open_sessions([file]) as sessions:
        plans = {stored.plan_id: stored.plan for stored in read_plans(sessions)}
    if not plans:
        raise LabError(f"{file} holds no plan. Give a session that the console or `run` made.")
    held = f"{file} holds {text.plural(len(plans), 'plan')}."
    if number not in plans:
        raise LabError(f"{held} Give a --number from 1 to {len(plans)}.")
    if len(plans) > 1:
        say(f"{held} This is number {number}; choose another with --number.")
    for line in plans[number].splitlines():
        print(text.printable(line))
