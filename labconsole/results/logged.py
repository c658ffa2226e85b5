"""These functions read and describe the phases and scores that users' own code recorded."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

from labconsole import text
from labconsole.results.run import grouped

if TYPE_CHECKING:
    from labconsole.session.reading.reader import Sessions

OWN_PHASES = """
SELECT p.* FROM phase_totals AS p JOIN runs AS r USING (session, run_id)
WHERE r.kind = 'measure' AND p.phase <> 'total'
"""
# A step is the place of a value among those that its run logged under that name.
CURVES = """
SELECT session, run_id, name, row_number() OVER (curve ORDER BY t) AS step, value
FROM scores JOIN runs USING (session, run_id)
WHERE kind = 'measure' AND value IS NOT NULL AND NOT (pooled AND segment IS NOT NULL)
WINDOW curve AS (PARTITION BY session, run_id, name)
QUALIFY count(*) OVER curve > 1
ORDER BY session, run_id, name, step
"""
_BARS, _MOST_BARS = "▁▂▃▄▅▆▇█", 24


def curve_line(name: str, values: Sequence[float]) -> str:
    """Such as "loss █▄▂▁ 0.9 to 0.1 in 4 steps"."""
    size = -(-len(values) // _MOST_BARS)
    # Scaled first, since the sum or the range of very large values would overflow.
    scale = max(map(abs, values)) or 1
    means = [fmean(v / scale for v in values[at : at + size]) for at in range(0, len(values), size)]
    low, span = min(means), max(means) - min(means) or 1
    bars = "".join(_BARS[round((mean - low) / span * (len(_BARS) - 1))] for mean in means)
    ends = f"{text.number(values[0])} to {text.number(values[-1])}"
    return f"{name} {bars} {ends} in {text.plural(len(values), 'step')}"


def curve_lines(sessions: Sessions) -> list[str]:
    def subject(row: dict[str, Any]) -> str:
        return f"Run {row['run_id']}: {row['name']}"

    curves = grouped(sessions.query(CURVES).records(), subject)
    return [curve_line(name, [row["value"] for row in rows]) for name, rows in curves.items()]
