"""Derives every phase's energy again from the stored samples."""

import sys
from collections import defaultdict

from labconsole.power.integration import Integrator, WindowEnergy
from labconsole.session.attaching import SessionFile
from labconsole.session.events import PhaseMeasured
from labconsole.session.playback import samples_of
from labconsole.session.reader import Sessions


def measured(window: WindowEnergy, *, metered: bool) -> PhaseMeasured:
    """The event for a phase's energy, which is unknown if the meter could not see the work."""
    return PhaseMeasured(
        window.end_us,
        window.key,
        window.joules if metered else None,
        window.cpu_joules,
        window.gpu_joules,
        window.coverage,
        window.samples,
    )


def derive_energy(sessions: Sessions, file: SessionFile) -> list[PhaseMeasured]:
    """The rows that `phase_energy` should hold."""
    integrators: dict[int, Integrator] = defaultdict(Integrator)
    metered = {}
    for phase_id, meter_id, start_us, end_us, seen in sessions.query(
        "SELECT phase_id, meter_id, s.t_us, e.t_us, metered "
        f"FROM {file.catalog}.main.phase_starts AS s "
        f"JOIN {file.catalog}.main.phase_ends AS e USING (phase_id)"
    ).rows:
        integrators[meter_id].start(phase_id, start_us)
        integrators[meter_id].end(phase_id, end_us)
        metered[phase_id] = seen
    windows = []
    for samples in samples_of(sessions, file):
        integrator = integrators[samples.meter_id]
        integrator.add(samples.stretch_id, samples.layout, samples.t_us, samples.watts)
        windows += integrator.settle(int(samples.t_us[-1]))
    for integrator in integrators.values():
        windows += integrator.settle(sys.maxsize)
    return [measured(window, metered=metered[window.key]) for window in windows]
