"""What makes a report's figures doubtful, as the table `warnings`."""

import pandas as pd

from labconsole.analysis.caveats import measuring, pooling, scoring
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.omissions import omissions
from labconsole.analysis.tables.table import Column, ReportTable, lay_out
from labconsole.results.notices import MARKS
from labconsole.results.wording import capitalised

# Warnings of these kinds change how the findings must be read, so the page puts them beside those,
# and names them in these words under the answer.
PRESSING = {
    "unmeasured": "energy not measured",
    "meter check": "a doubtful meter check",
    "time order": "rows in time order",
    "mixed": "mixed conditions",
    "unfinished": "unfinished runs",
    **dict.fromkeys(("splits", "rows"), "unlike scored rows"),
    "disturbed": "a busy machine",
    "same data": "the same data twice",
    "unknown energy": "unknown energy",
    "unknown score": "unknown scores",
    "outlier": "an outlying score",
    "recorded": "other warnings",
    "gap": "lost samples",
    **dict.fromkeys(MARKS, "doubtful meter readings"),
}

_OF_THE_WHOLE = (
    *(measuring.unmeasured, measuring.checks, measuring.recorded),
    *(pooling.protocols, pooling.unfinished, pooling.own_code, pooling.generated, scoring.notes),
)
_OF_EACH_PART = (
    *(measuring.unknown_energy, scoring.unknown_scores, scoring.outliers, scoring.rankings),
    scoring.unlike_rows,
    *(pooling.mixed, pooling.unshared, pooling.duplicates, pooling.repeats, omissions),
)


def warnings_table(comparison: Comparison) -> ReportTable:
    rows = [caveat for check in _OF_THE_WHOLE for caveat in check(comparison)]
    headings: dict[tuple[str, str], list[str]] = {}
    for part in comparison.parts:
        for caveat in dict.fromkeys(found for check in _OF_EACH_PART for found in check(part)):
            headings.setdefault(caveat, []).append(part.heading)
    for (kind, message), own in headings.items():
        of_some = len(own) < len(comparison.parts)
        rows.append((kind, f"{capitalised('; '.join(own))}: " * of_some + message))
    frame = pd.DataFrame(rows, columns=["kind", "message"]).drop_duplicates(ignore_index=True)
    columns = [Column("Kind", "kind"), Column("Warning", "message")]
    note = "What makes a figure doubtful, and what the data was too thin to give."
    return ReportTable("warnings", "warnings", "Warnings", note, frame, [lay_out(frame, columns)])
