"""Two energies may differ beyond the noise, and still not say which variant costs less."""

from enum import StrEnum

from labconsole.power.identity import kind_of
from labconsole.power.plausible import Machine, busy_cores, core_watts_in, plausible_machines
from labconsole.results.run import Run
from labconsole.results.variant import VariantResult
from labconsole.session.enums import Unseen


class Doubt(StrEnum):
    """All but the last two are also values of the condition `unseen`."""

    DEVICE = Unseen.DEVICE
    SERVER = Unseen.SERVER
    DAEMON = Unseen.DAEMON
    MACHINE = Unseen.MACHINE
    DISTURBED = "disturbed"
    WATTS = "watts"

    @property
    def reason(self) -> str:
        return _REASONS[self]


_REASONS = {
    Doubt.DEVICE: "the meter does not cover every CPU and GPU that the work may use",
    Doubt.SERVER: "another process may have done the work, and the estimate does not see it",
    Doubt.DAEMON: "a command left a process running, whose later work is not counted",
    Doubt.MACHINE: "the reference was measured on other hardware",
    Doubt.DISTURBED: "other processes disturbed runs, so measure again when the machine is quiet",
    Doubt.WATTS: "the two keep different numbers of cores busy, so the order depends on watts "
    "that only a real meter knows",
}


def measuring_doubt(one: VariantResult, other: VariantResult) -> Doubt | None:
    """Say why these joules are not the work of the two variants, all of it and nothing else."""
    cheaper = min(one, other, key=lambda row: _total(row) / max(len(row.runs), 1))
    for row in (one, other):
        causes = [run.get("unseen") for run in row.runs]
        for doubt in (Doubt.MACHINE, Doubt.DEVICE):
            if doubt in causes:
                return doubt
        if 2 * causes.count(Doubt.SERVER) >= len(causes) > 0:  # A single run may be chance.
            return Doubt.SERVER
        if row is cheaper and Doubt.DAEMON in causes:  # It could only widen the other's excess.
            return Doubt.DAEMON
    disturbed = (run for run in (*one.runs, *other.runs) if run.get("disturbed"))
    if any(not kind_of(run.get("energy_source")).per_process for run in disturbed):
        return Doubt.DISTURBED
    return None


def ratio_error(one: VariantResult, other: VariantResult) -> tuple[float, float]:
    """Return the least and the most by which the true ratio of energies may exceed the estimated.

    Both are 1 for measured energy, and for rivals that keep equally many cores busy.
    """
    errors = [
        ours / theirs for ours, theirs in zip(_errors(one), _errors(other), strict=False) if theirs
    ]
    return min([1.0, *errors]), max([1.0, *errors])


def plausible_joules(row: VariantResult) -> tuple[float | None, float | None]:
    """Return the range of an estimate's mean energy over all plausible machines."""
    joules = [error * _total(row) / len(row.runs) for error in _errors(row)]
    return min(joules, default=None), max(joules, default=None)


def _errors(row: VariantResult) -> list[float]:
    """Return the true energy over the estimated on each machine, or nothing if it is measured."""
    if not _total(row) or not kind_of(row.first.get("energy_source")).estimates_cpu:
        return []
    return [
        sum(_joules_on(machine, run) for run in row.runs) / _total(row)
        for machine in plausible_machines(row.first.get("meter_settings"))
    ]


def _joules_on(machine: Machine, run: Run) -> float:
    joules, watts = run.get("joules") or 0.0, core_watts_in(run.get("meter_settings"))
    cpu_seconds, seconds = run.get("cpu_seconds") or 0.0, run.get("seconds") or 0.0
    # A session of labconsole 0.1.0 lacks the condition.
    cores = run.get("busy_cores") or busy_cores(cpu_seconds, seconds) or 1.0
    beside_gpu = "+" in run["energy_source"]
    estimated = min(cpu_seconds * watts, joules) if beside_gpu else joules
    return joules - estimated + machine.joules(estimated / watts, cores)


def _total(row: VariantResult) -> float:
    return sum(run.get("joules") or 0.0 for run in row.runs)
