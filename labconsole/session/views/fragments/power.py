"""This module generates the parts of all_power.sql that repeat for each channel."""

from labconsole.session.format import tables

_COUNTED = {"watts": "<> 'ignored'", "cpu_watts": "= 'cpu'", "gpu_watts": "= 'gpu'"}


def generate() -> dict[str, str]:
    columns = tables()["samples"]
    narrow, wide = (sum(name[0] == kind for name in columns) for kind in "vr")
    return {
        "NARROW": str(narrow),
        "NARROW_CALIBRATION": _calibration(narrow),
        "NARROW_POWER": _power(narrow),
        "WIDE_CALIBRATION": _calibration(wide),
        "WIDE_POWER": _power(wide),
    }


def _has_volts(channel: int) -> bool:
    return f"v{channel}" in tables()["samples"]


def _calibration(channels: int) -> str:
    columns = []
    for k in range(channels):
        lists = ("scales", "offsets", *(("volts_scales", "volts_offsets") * _has_volts(k)))
        columns += [f"{name}[{k + 1}] AS {name}{k}" for name in lists]
        columns += [
            f"coalesce(roles[{k + 1}] {test}, false)::DOUBLE AS in_{name}{k}"
            for name, test in _COUNTED.items()
        ]
    return ", ".join(columns)


def _power(channels: int) -> str:
    def watts(k: int) -> str:
        volts = (
            f" * coalesce((v{k} + volts_offsets{k}) * volts_scales{k}, 1)" if _has_volts(k) else ""
        )
        return f"coalesce((r{k} + offsets{k}) * scales{k}{volts}, 0)"

    def summed(name: str, seen: str) -> str:
        terms = " + ".join(f"{watts(k)} * in_{name}{k}" for k in range(channels))
        # A counter's first sample only marks where its stretch starts.
        known = f"{seen} AND NOT (averaged AND t_us = start_us)"
        return f"({terms}) * CASE WHEN {known} THEN 1::DOUBLE END AS {name}"  # slower inside CASE

    return ", ".join(
        [
            "session AS session, t_us / 1e6 AS t",
            summed("watts", "true"),
            summed("cpu_watts", "sees_cpu"),
            summed("gpu_watts", "sees_gpu"),
            "source AS energy_source, meter_id AS meter_id, stretch_id AS stretch_id",
            "is_second AS is_second",
        ]
    )
