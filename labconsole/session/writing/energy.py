"""These functions turn an integrated window into stored joules, live and in a replay."""

from labconsole.notices.flags import Flag
from labconsole.power.integration import WindowEnergy
from labconsole.session.events import PhaseMarked, PhaseMeasured, SecondMeasured


def first_meter_event(window: WindowEnergy, *, metered: bool) -> PhaseMeasured:
    """The joules are unknown if the meter could not see the device that did the work."""
    joules, cpu_joules, gpu_joules = _never_negative(window)
    return PhaseMeasured(
        t_us=window.end_us,
        phase_id=window.key,
        joules=joules if metered else None,
        cpu_joules=cpu_joules,
        gpu_joules=gpu_joules,
        coverage=window.coverage,
        samples=window.samples,
    )


def second_meter_event(window: WindowEnergy, meter_id: int) -> SecondMeasured:
    joules, cpu_joules, gpu_joules = _never_negative(window)
    return SecondMeasured(
        t_us=window.end_us,
        phase_id=window.key,
        meter_id=meter_id,
        joules=joules,
        cpu_joules=cpu_joules,
        gpu_joules=gpu_joules,
        coverage=window.coverage,
        samples=window.samples,
    )


def flags_of(window: WindowEnergy, meter_id: int) -> list[PhaseMarked]:
    flags = [Flag.NEGATIVE] if _is_negative(window) else []
    if window.blurred:
        flags.append(Flag.BLURRED)
    return [PhaseMarked(window.end_us, window.key, meter_id, flag) for flag in flags]


def _is_negative(window: WindowEnergy) -> bool:
    return window.joules is not None and window.joules < 0


def _never_negative(window: WindowEnergy) -> tuple[float | None, float | None, float | None]:
    if _is_negative(window):
        return None, None, None
    return window.joules, window.cpu_joules, window.gpu_joules
