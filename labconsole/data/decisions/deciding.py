"""Makes each open choice about a user's file, in the order in which they depend on each other.

Where the file makes a choice clear, it becomes an option, and a line says so. Where it does not,
`Undecided` names the options. A given option is never overruled.
"""

from labconsole.data import limits
from labconsole.data.decisions import cells, features, protocol, target
from labconsole.data.decisions.draft import Draft, present_rows
from labconsole.data.options import DataOptions
from labconsole.data.table import Table


def decide(table: Table, options: DataOptions) -> Draft:
    draft = Draft(table, options)
    label_times = features.leave_out_label_times(draft)
    target.choose_by_name(draft)
    draft.read(draft.roles.by_place)
    if len(present_rows(draft.columns[draft.roles.target])) < limits.MIN_ROWS:
        return draft  # Selecting the columns will say what is wrong.
    target.ask_if_another_is_likelier(draft)
    target.pass_over_dates(draft)
    cells.clean(draft)
    target.choose_task(draft)
    protocol.choose_time(draft)
    features.wait_for_labels(draft, label_times)
    features.leave_out_ids(draft)
    features.ask_about_copies(draft)
    protocol.choose_order(draft)
    return draft
