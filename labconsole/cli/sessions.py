"""`labconsole sessions` lists and searches the user's sessions, and pauses or stops a plan."""

from pathlib import Path

import click

from labconsole import text
from labconsole.cli import options
from labconsole.cli.output import print_rows, print_table
from labconsole.errors import LabError
from labconsole.exits import say
from labconsole.experiment.runner.remote import RunningPlan, running_plans
from labconsole.session.catalogue import Listing, list_catalogue, remember, summarised
from labconsole.session.files import SUFFIX

_COLUMNS = (
    "path",
    "began",
    "state",
    "runs",
    "done",
    "failed",
    "datasets",
    "models",
    "meter",
    "size",
)
_LONGEST_LIST = 40
_OUTCOMES = {
    "pause": "waits after its current segment. --unpause lets it go on",
    "unpause": "goes on",
    "stop": "stops. `labconsole run --resume` finishes it",
}


@click.command("sessions", short_help="List and search your sessions; pause or stop a plan.")
@click.argument("words", nargs=-1, metavar="[WORD]...")
@click.option(
    "--add",
    "places",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="List this file, or all sessions under this folder, from now on. Repeatable.",
)
@click.option("--pause", is_flag=True, help="Pause your running plan after its current segment.")
@click.option("--unpause", is_flag=True, help="Let it go on.")
@click.option("--stop", is_flag=True, help="Stop it. It can be resumed.")
@options.verbose
@options.output_format
def command(
    words: tuple[str, ...],
    places: tuple[Path, ...],
    verbose: bool,
    output_format: str,
    **requests: bool,
) -> None:
    """List every session that you have made, wherever it was saved, the latest first.

    With WORDs, list those that have them all in their path, date, state, datasets, models,
    variants, meter, notes or tags. If several plans are running, WORDs choose the one to pause or
    stop.
    """
    search, wanted = " ".join(words), [name for name, given in requests.items() if given]
    if len(wanted) > 1:
        raise LabError("Give only one of --pause, --unpause and --stop.")
    for place in places:
        for path in place.rglob(f"*{SUFFIX}") if place.is_dir() else [place]:
            remember(path)
    running = {plan.session: plan for plan in running_plans()}
    listings = [each for each in list_catalogue() if not wanted or each.path in running]
    listings = [each for each in summarised(listings) if each.matches(search)]
    if wanted:
        _request(wanted[0], [running[listing.path] for listing in listings])
    elif output_format != "table":
        rows = ([getattr(listing, name) for name in _COLUMNS] for listing in listings)
        print_rows(_COLUMNS, ([str(path), *rest] for path, *rest in rows), output_format)
    elif listings:
        headings = ("file", "state", "done", "models and data", "began", "meter", "size")
        shown = None if verbose else 4
        cells = (_row(each, running.get(each.path))[:shown] for each in listings)
        print_table(headings[:shown], cells, right=[2, 6], fold=3)
    else:
        say(f"No session {'matches' if words else 'is known'}. --add FOLDER finds moved ones.")


def _row(listing: Listing, plan: RunningPlan | None) -> list[str]:
    names = filter(None, (listing.models, listing.datasets))
    return [
        listing.short_path,
        "paused" if plan and plan.paused else listing.state,
        f"{listing.done}/{listing.runs}",
        " on ".join(n if len(n) <= _LONGEST_LIST else f"{n[: _LONGEST_LIST - 1]}…" for n in names),
        listing.began,
        listing.meter,
        text.size(listing.size),
    ]


def _request(request: str, plans: list[RunningPlan]) -> None:
    if not plans:
        raise LabError("No such plan of yours is running. `labconsole sessions` lists them all.")
    if len(plans) > 1:
        names = text.listed(str(plan.session) for plan in plans)
        raise LabError(f"Plans are running in {names}. Add a word that only one of them has.")
    [plan] = plans
    if request == "stop":
        plan.stop()
    else:
        plan.set_paused(request == "pause")
    say(f"The plan in {plan.session} {_OUTCOMES[request]}.")
