"""`labconsole meter` shows what can be measured here, and how to fix what cannot."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from labconsole import text
from labconsole.cli import options
from labconsole.cli.output import print_paragraphs, print_rows
from labconsole.cli.ports import ignore_port
from labconsole.cli.progress import bar
from labconsole.errors import LabError
from labconsole.exits import Exit, on_signals, say, stop
from labconsole.power.identity import AUTO, KINDS, kind_of
from labconsole.power.settings import MeterSettings

if TYPE_CHECKING:
    from labconsole.power.check.report import CheckReport
    from labconsole.power.readings import MeterInfo
    from labconsole.power.survey import MeterProbe

_COLUMNS = [
    "meter",
    "usable",
    "auto",
    "energy_source",
    "description",
    "sample_rate",
    "channel",
    "role",
    "watts",
    "volts",
    "note",
    "check",
]
_OUTCOME_COLUMNS = [
    "verdict",
    "lag_seconds",
    "noise_watts",
    "shortest_phase_seconds",
    "proposed_roles",
]
_CHECK_COLUMNS = [
    "energy_source",
    "channel",
    "role",
    "proposed_role",
    "finding",
    "idle_watts",
    "cpu_rise_watts",
    "gpu_rise_watts",
    *_OUTCOME_COLUMNS,
    "problems",
    "read_loss_seconds",
]


@click.command("meter")
@options.meter_options
@click.option("--check", is_flag=True, help="Test one meter and its wiring against a known load.")
@click.option("--save", metavar="FILE", help="With --check: keep the raw bytes, for a bug report.")
@click.option("--watch", is_flag=True, help="Keep printing one meter's readings, until Ctrl+C.")
@click.option("--seconds", type=float, help="How long a reading lasts (1), or a check (30).")
@click.option(
    "--ignore-port",
    "ignored_port",
    metavar="PORT",
    help="Remember that this serial port is no PMD's, so that auto never opens it.",
)
@options.output_format
def command(
    meter: MeterSettings,
    check: bool,
    save: str | None,
    watch: bool,
    seconds: float | None,
    ignored_port: str | None,
    output_format: str,
) -> Exit:
    """Show what can be measured here, and the fix for what cannot.

    It tries every meter, or the one that --meter names. Nothing is recorded. Run it with --check
    before you trust a real meter: the exit status is 0 if the meter passes, and 1 if not.
    """
    if ignored_port is not None:
        ignore_port(ignored_port)
        return Exit.OK
    if check and watch:
        raise LabError("--check and --watch cannot run together. Give one of them.")
    if save is not None and not check:
        raise LabError("--save keeps the bytes of a check. Add --check.")
    if meter.also and (check or watch):
        raise LabError("--check and --watch take one meter at a time. Leave out --also.")
    if check:
        return _check(meter, seconds, save, output_format)
    seconds = 1.0 if seconds is None else seconds
    if not 0.1 <= seconds <= 600:
        raise LabError(f"A reading cannot last {seconds:g} seconds. Give from 0.1 to 600.")
    if watch and output_format != "table":
        raise LabError("--watch prints plain lines. To keep readings, use `labconsole measure`.")
    if watch:
        _watch(meter, seconds)
    else:
        _list(meter, seconds, output_format)
    return Exit.OK


def _check(
    meter: MeterSettings, seconds: float | None, save: str | None, output_format: str
) -> Exit:
    from labconsole.power.check.outcome import CheckVerdict
    from labconsole.power.check.running import OPENING, USUAL_SECONDS, run_check

    with on_signals(stop), bar(OPENING) as progress:

        def show(what: str, share: float | None) -> None:
            if what == OPENING:
                progress.say("Checking the meter. Leave the machine idle meanwhile.")
            progress(what, share)

        report = run_check(
            meter,
            seconds=USUAL_SECONDS if seconds is None else seconds,
            progress=show,
            save=None if save is None else Path(save).expanduser(),
        )
    assert report
    if output_format == "table":
        click.echo("\n".join(report.lines()))
    else:
        print_rows(_CHECK_COLUMNS, _check_rows(report), output_format)
    if save:
        say(f"Saved {save}.")
    return Exit.OK if report.outcome.verdict is CheckVerdict.PASSED else Exit.RUN_FAILED


def _check_rows(report: "CheckReport") -> list[tuple[object, ...]]:
    """Give one row for each channel. Every row repeats the whole outcome."""
    outcome = report.outcome.to_json()
    shared = [*(outcome[name] for name in _OUTCOME_COLUMNS), " ".join(outcome["problems"]) or None]
    channels: list[tuple[object, ...]] = [
        (
            c.name,
            c.role,
            c.proposed_role,
            c.finding,
            c.idle_watts,
            *map(c.rises.get, ("cpu", "gpu")),
        )
        for c in report.channels
    ]
    shared.append(outcome["read_loss_seconds"])
    return [(report.info.source, *channel, *shared) for channel in channels or [(None,) * 7]]


def _list(meter: MeterSettings, seconds: float, output_format: str) -> None:
    from labconsole.power.survey import survey, try_meter

    everything = meter.spec == AUTO
    probes = survey(meter, seconds) if everything else iter([try_meter(meter, seconds)])
    if meter.also:
        second = replace(meter, spec=meter.also, roles={}, also=None)
        probes = chain(probes, [try_meter(second, seconds)])
    if output_format != "table":
        print_rows(_COLUMNS, list(_rows(probes)), output_format)
        return
    for place, probe in enumerate(probes):
        if place:
            click.echo()
        print_paragraphs(*_lines(probe))
    for kind in KINDS.values() if everything else ():
        if kind.remote:
            click.echo(f"\n{kind.name}: not tried\n  It needs an address: --meter {kind.usage}")


def _watts(watts: float | None, source: str) -> str:
    if watts is None:
        return text.UNKNOWN
    label = kind_of(source).label
    return f"{text.number(watts)} W{f' {label.word}' if label else ''}"


def _rate(sample_rate: float | None) -> str:
    return f"{text.number(sample_rate)} samples a second" if sample_rate else "no samples"


def _coverage(info: "MeterInfo") -> str:
    seen = [part for part, sees in (("CPU", info.sees_cpu), ("GPU", info.sees_gpu)) if sees]
    if len(seen) == 1:
        return f"Covers the {seen[0]} but not the {'GPU' if info.sees_cpu else 'CPU'}."
    return "Covers the CPU and the GPU." if seen else "Covers neither the CPU nor the GPU."


def _lines(probe: "MeterProbe") -> Iterator[str]:
    info, summary = probe.info, probe.summary
    if info is None:
        yield f"{probe.name}: cannot be used"
        yield f"  {probe.problem}"
        return
    yield f"{probe.name}: {_watts(summary.watts, info.source)}, {_rate(summary.sample_rate)}"
    if info.reason:
        yield f"  This is what auto takes: {info.reason}."
    yield f"  {info.description}. {_coverage(info)}"
    if len(summary.channels) > 1:
        width = max(10, *(len(channel.name) for channel in summary.channels))
        for channel in summary.channels:
            volts = "" if channel.volts is None else f"{channel.volts:6.2f} V"
            watts = f"{channel.watts:8.2f} W"  # the total above them carries the label
            yield f"    {channel.name:<{width}} {channel.role:<8} {watts}  {volts}".rstrip()
    for remark in summary.remarks:
        yield f"  Warning: {remark}"
    if info.check:
        yield f"  {info.check.summary()}"
    elif kind_of(info.source).measured:
        yield "  It has not been checked. Add --check before you trust it."


def _rows(probes: Iterable["MeterProbe"]) -> Iterator[tuple[object, ...]]:
    """Give one row for each channel, or a single row for a meter without readings."""
    for probe in probes:
        info, summary = probe.info, probe.summary
        about = (info.source, info.description) if info else (None, None)
        reason = info.reason if info else ""
        notes = [probe.problem, reason and f"{reason}.", *summary.remarks]
        note = " ".join(filter(None, notes)) or None
        head = (probe.name, bool(info), bool(reason), *about, summary.sample_rate)
        channels: list[tuple[object, ...]]
        channels = [(c.name, c.role, c.watts, c.volts) for c in summary.channels]
        for channel in channels or [(None, None, None, None)]:
            yield (*head, *channel, note, info.check.verdict if info and info.check else None)


def _watch(settings: MeterSettings, seconds: float) -> None:
    from labconsole.power.opening import open_sampler
    from labconsole.power.survey import watch

    # Unjudged, since a wrong reading is what somebody who is wiring a meter needs to see.
    with closing(open_sampler(settings, judged=False)) as sampler, suppress(KeyboardInterrupt):
        info = sampler.info
        reason = f" This is what auto takes: {info.reason}." if info.reason else ""
        click.echo(text.printable(f"{info.description}.{reason} Ctrl+C stops."))
        for summary in watch(sampler, seconds):
            parts = [time.strftime("%H:%M:%S"), _watts(summary.watts, info.source)]
            if len(summary.channels) > 1:
                parts.append(f"({', '.join(f'{c.name} {c.watts:.1f}' for c in summary.channels)})")
            click.echo(
                text.printable("  ".join([*parts, _rate(summary.sample_rate), *summary.remarks]))
            )
