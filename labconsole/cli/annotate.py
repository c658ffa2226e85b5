"""`labconsole annotate` notes, tags, renames and excludes, and lists the annotations."""

from pathlib import Path

import click

from labconsole import garbage, text
from labconsole.exits import say


@click.command("annotate", short_help="Note, tag, rename or exclude runs; or undo that.")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--run", multiple=True, metavar="N,N", help="The runs' numbers (the whole session).")
@click.option("--note", metavar="TEXT", help="Add a note.")
@click.option("--tag", multiple=True, metavar="A,B", help="Add tags, which `sessions` finds.")
@click.option("--rename", metavar="NAME", help="Give the run's variant another name.")
@click.option("--exclude", metavar="REASON", help="Keep the runs out of every mean and rank.")
@click.option("--undo", multiple=True, metavar="N,N", help="Take back the annotations listed so.")
@garbage.lasting()
def command(file: Path, **typed: str | tuple[str, ...] | None) -> None:
    """Add annotations to a session, and list those in force. Nothing is ever deleted.

    \b
      labconsole annotate night.duckdb --note 'New fan' --tag paper
      labconsole annotate night.duckdb --run 3 --exclude 'A backup was running'
    """
    from labconsole.session.annotating import AnnotationRequest, annotate, annotation_lines
    from labconsole.session.reading.reader import open_sessions

    given = {
        k: (",".join(v) if v else None) if isinstance(v, tuple) else v for k, v in typed.items()
    }
    annotate(file.expanduser(), AnnotationRequest(**given))
    with open_sessions([file], only_for=["FROM annotations"]) as sessions:
        lines = annotation_lines(sessions)
    for line in lines:
        print(text.printable(line))
    if not lines:
        say(f"{file} has no annotations.")
