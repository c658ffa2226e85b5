"""`labconsole update` gives a deployed model new labelled rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from labconsole import garbage, metrics, text
from labconsole.cli import options
from labconsole.cli.output import print_paragraphs
from labconsole.errors import LabError
from labconsole.exits import say
from labconsole.power.identity import format_joules
from labconsole.power.settings import MeterSettings

if TYPE_CHECKING:
    from labconsole.deployment.records import Terms
    from labconsole.deployment.updating import Update


@click.command("update", short_help="Score a deployed model on new rows, and let it learn.")
@click.argument("folder", metavar="DIR")
@click.argument("file", required=False)
@click.option("--rollback", is_flag=True, help="Undo the last update, and take no file.")
@options.trust
@options.meter_options
def command(
    folder: str, file: str | None, rollback: bool, meter: MeterSettings, **trust: Any
) -> None:
    """Score a deployed model on new labelled rows, then update or refit it.

    Its policy decides which. Rows without a label wait for a later file, and rows that it has had
    before are skipped. Two updates take turns, and one that is killed changes nothing.

    \b
    labconsole update churn yesterday.csv
    labconsole update churn --rollback
    """
    with garbage.lasting():
        from labconsole.deployment.api import Deployment
        from labconsole.deployment.columns import sentences

    if rollback == (file is not None):
        raise LabError("Give either a file of labelled rows or --rollback.")
    deployment = Deployment(folder, **trust)
    if rollback:
        deployment.roll_back()
        print_paragraphs(f"Rolled back. {deployment.status().description[0]}")
        return
    done = deployment.update(file, meter=meter)
    print_paragraphs(*_lines(done, deployment.status().terms))
    if problems := {name: what for step in done.steps for name, what in step.problems.items()}:
        say(f"Warning: {' '.join(sentences(problems))} If the file is faulty, use --rollback.")


def _lines(done: "Update", terms: "Terms") -> Iterator[str]:
    metric, policy = metrics.named(terms.promise.metric), terms.policy
    for step in done.steps:
        action = {
            "updated": "The model was updated",
            "refitted": f"The model was refitted on {text.plural(step.fitted_rows, 'row')}",
            "kept": f"The model was kept, since {policy and policy.retrain} asks for no fit now",
        }[step.action]
        energy = format_joules(step.joules, step.energy_source, step.energy_note)
        yield (
            f"{step.period}: {metric.name} {metric.show(step.score)} on "
            f"{text.plural(step.rows, 'new row')}. {action} ({energy})."
        )
    if done.gained and done.steps:
        yield f"The model has gained the class {text.quoted_list(done.gained)}."
    if not done.steps:
        yield "No row is new and labelled, so nothing has changed."
    for count, reason in (
        (done.skipped, "Skipped {} that it has had before."),
        (done.waiting, "Left {} without a label for a later file."),
        (done.unknown_class, "Left out {} of a class that the model cannot gain."),
    ):
        if count:
            yield reason.format(text.plural(count, "row"))
