"""A `MeasuredPhase` gives the cost of one phase of the user's code."""

from labconsole.errors import LabError
from labconsole.experiment.recording.run import ActiveRun
from labconsole.power.identity import format_joules
from labconsole.session.events import PhaseEnded
from labconsole.session.live.costs import Cost
from labconsole.session.writing.pending import Phase


class MeasuredPhase:
    """`phase` yields this. Its figures can be read once its block has ended.

    Attributes
    ----------
    name : str
    seconds, cpu_seconds : float
    joules : float or None
        None if the meter could not tell. Reading it waits until the samples pass the phase's end.
    net_joules : float or None
        Less the idle baseline, if one was taken.
    energy_source : str
        Such as `pmd-usb`. `estimate` and `emulated` are not measurements.
    energy_note : str or None
        Any flag on the joules, such as `under-sampled`.
    """

    def __init__(self, run: ActiveRun, phase: Phase) -> None:
        self.name = str(phase.started.phase)
        self.energy_source = run.meter.source
        self._recorder, self._phase = run.recorder, phase

    @property
    def seconds(self) -> float:
        return (self._ended().t_us - self._phase.started.t_us) / 1e6

    @property
    def cpu_seconds(self) -> float:
        return self._ended().cpu_seconds

    @property
    def joules(self) -> float | None:
        return self._cost().joules

    @property
    def net_joules(self) -> float | None:
        return self._cost().net_joules

    @property
    def energy_note(self) -> str | None:
        return self._cost().note

    def __repr__(self) -> str:
        if self._phase.ended is None:
            return f"<phase {self.name!r}>"
        energy = format_joules(self.joules, self.energy_source, self.energy_note)
        return f"<phase {self.name!r}: {energy} in {self.seconds:.3g} s>"

    def _ended(self) -> PhaseEnded:
        if self._phase.ended is None:
            raise LabError(f"The phase {self.name!r} is still open. Read it after its block.")
        return self._phase.ended

    def _cost(self) -> Cost:
        self._ended()
        return self._recorder.energy_of(self._phase)
