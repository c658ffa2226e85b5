"""This module integrates the stored samples again, to give every phase's energy."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from labconsole.power.integration import Integrator, WindowEnergy
from labconsole.session.events import PhaseMarked, PhaseMeasured, SecondMeasured, Stored
from labconsole.session.reading.attaching import damaged
from labconsole.session.reading.playback import read_samples, read_table
from labconsole.session.reading.reader import Sessions, open_sessions
from labconsole.session.writing import energy

_WINDOWS = """
WITH recorded AS (
    SELECT phase_id, meter_id, false AS is_second FROM phase_starts
    UNION SELECT phase_id, meter_id, true FROM second_energy
)
SELECT r.meter_id, is_second, phase_id, s.t_us, e.t_us, metered
FROM recorded AS r JOIN phase_starts AS s USING (phase_id) JOIN phase_ends AS e USING (phase_id)
"""


def open_derived(path: Path | str, *, alpha: float = 1.0) -> Sessions:
    """Open one session, with joules from its samples in place of the stored ones."""
    sessions = open_sessions([path], alpha=alpha)
    try:
        derived = _derive(sessions)
        for kind in (PhaseMeasured, SecondMeasured, PhaseMarked):
            rows = kind.rows_of(event for event in derived if isinstance(event, kind))
            sessions.replace_rows(kind.table, sessions.file(), rows)
    except BaseException:
        sessions.close()
        raise
    return sessions


def _derive(sessions: Sessions) -> list[Stored]:
    integrators: dict[int, Integrator] = defaultdict(Integrator)
    metered, second_meters = {}, set()
    for meter_id, is_second, phase_id, start_us, end_us, seen in sessions.query(_WINDOWS).rows:
        integrators[meter_id].start(phase_id, start_us)
        integrators[meter_id].end(phase_id, end_us)
        metered[phase_id] = seen
        if is_second:
            second_meters.add(meter_id)
    derived: list[Stored] = [*read_table(sessions, PhaseMarked)]

    def add(meter_id: int, windows: Iterable[WindowEnergy]) -> None:
        for window in windows:
            derived.extend(energy.flags_of(window, meter_id))
            if meter_id in second_meters:
                derived.append(energy.second_meter_event(window, meter_id))
            else:
                derived.append(energy.first_meter_event(window, metered=metered[window.key]))

    for samples in read_samples(sessions, with_second=True):
        if (samples.t_us[1:] <= samples.t_us[:-1]).any():
            raise damaged(sessions.file().path, "its samples are out of order")
        integrator = integrators[samples.meter_id]
        integrator.add(samples.stretch_id, samples.layout, samples.t_us, samples.watts)
        add(samples.meter_id, integrator.settle(int(samples.t_us[-1])))
    for meter_id, integrator in integrators.items():
        add(meter_id, integrator.settle(sys.maxsize))
    return derived
