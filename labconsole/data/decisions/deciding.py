"""Makes each open choice about a user's file, in the order in which they depend on each other.

Where the file makes a choice clear, it becomes an option, and a line says so. Where it does not,
`Undecided` names the options. A given option is never overruled.
"""

from labconsole.data import limits
from labconsole.data.decisions import cells, features, late_dates, protocol, target
from labconsole.data.decisions.draft import Draft, present_rows
from labconsole.data.options import DataOptions
from labconsole.data.table import Table
from labconsole.errors import Undecided
from labconsole.notices.reading import DataLikeHeader


def decide(table: Table, options: DataOptions) -> Draft:
    draft = Draft(table, options)
    for doubt in table.warnings:
        if isinstance(doubt, DataLikeHeader):
            raise Undecided(
                f"{doubt.place} could be the columns' names or a row of data.",
                ("if it holds names", {"header": True}),
                ("if it is data", {"header": False}),
            )
    label_times = features.leave_out_label_times(draft)
    target.choose_by_name(draft)
    draft.read(draft.roles.by_place)
    if len(draft.columns[draft.roles.target]) >= limits.MIN_ROWS:
        cells.empty_words_among_dates(draft)
        target.ask_if_another_is_likelier(draft)
        target.pass_over_dates(draft)
        cells.drop_last_line(draft)
        cells.empty_missing_labels(draft)
    if len(present_rows(draft.columns[draft.roles.target])) < limits.MIN_ROWS:
        return draft  # Selecting the columns will say what is wrong.
    cells.clean(draft)
    target.choose_task(draft)
    protocol.choose_time(draft)
    features.wait_for_labels(draft, label_times)
    features.leave_out_ids(draft)
    features.ask_about_copies(draft)
    late_dates.ask_about_late_dates(draft)
    protocol.choose_order(draft)
    return draft
