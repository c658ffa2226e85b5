"""Phrases and figures that the tables, the pictures and the findings share."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from labconsole import text
from labconsole.metrics import ENERGY, Metric
from labconsole.power.identity import kind_of, label_of
from labconsole.results.options import ReportOptions
from labconsole.statistics.intervals import Interval

MINUS = "−"
STUDY = "the study that labconsole reproduces (Gunnarsson 2025)"


def signed(value: float, decimals: int = 3) -> str:
    if math.isnan(value):
        return text.UNKNOWN
    sign = "" if round(value, decimals) == 0 else "+" if value > 0 else MINUS
    return f"{sign}{abs(value):.{decimals}f}"


def change(metric: Metric) -> Callable[[float], str]:
    """Writes a difference in the metric with its sign, as precisely as the metric itself."""

    def show(value: float) -> str:
        if math.isnan(value):
            return text.UNKNOWN
        size = metric.show(-abs(value)).removeprefix("-")
        return size if size == metric.show(0.0) else ("+" if value > 0 else MINUS) + size

    return show


def two_places(value: float) -> str:
    return text.UNKNOWN if math.isnan(value) else f"{value:z.2f}"


def whole(value: float) -> str:
    return text.UNKNOWN if math.isnan(value) else f"{value:z,.0f}"


def times(value: float) -> str:
    return text.UNKNOWN if math.isnan(value) else f"{text.number(value)}×"


def percent(share: float) -> str:
    """For a share of a whole, which is never rounded to all or nothing. Else use a ratio."""
    if math.isnan(share):
        return text.UNKNOWN
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "< 0.1%" if share < 0.5 else "> 99.9%"
    return f"{share:z,.{1 if abs(share) < 1 else 0}%}"


def multiple(ratio: float, of: str) -> str:
    """Such as "2.50 times the energy"."""
    return (
        f"about the {of}"
        if text.number(ratio) == "1.00"
        else f"{text.number(ratio)} times the {of}"
    )


def times_as_much(ratio: float) -> str:
    return "as much" if text.number(ratio) == "1.00" else f"{text.number(ratio)} times as much"


def share_of(ours: float, theirs: float, name: str, whose: str = "the") -> str:
    """Return a phrase such as "35% of the energy" or "2.5 times its time"."""
    if min(ours, theirs) <= 0:  # Net energy can be negative.
        return f"{'more' if ours > theirs else 'less' if ours < theirs else 'as much'} {name}"
    if 0.98 <= (ratio := ours / theirs) <= 1.02:
        return f"about the same {name}"
    if ratio < 1:
        return f"{text.number(100 * ratio, 2 if ratio > 0.1 else 1)}% of {whose} {name}"
    if ratio < 1.95:
        return f"{ratio - 1:.0%} more {name}"
    return f"{text.number(ratio, 2)} times {whose} {name}"


def typeset(figure: str) -> str:
    """A number with true minus signs, but for those of its exponents."""
    return figure.replace("-", MINUS).replace(f"e{MINUS}", "e-")


def figure(metric: Metric, value: float | None) -> str:
    """With its unit, for a sentence."""
    return f"{typeset(metric.show(value))} {metric.unit}".strip()


def figures(metric: Metric, *values: float | None, apart: bool = False) -> list[str]:
    """Write several figures. With `apart`, those that would read alike get more digits."""
    shown = [figure(metric, value) for value in values]
    if apart and len(set(shown)) < len(shown):
        return [f"{typeset(text.number(value, 5))} {metric.unit}".strip() for value in values]
    return shown


def gap(metric: Metric, size: float) -> str:
    """The size of a difference, which is never written as zero unless it is."""
    shown = metric.show(abs(size))
    return text.number(abs(size), 1) if size and shown == metric.show(0.0) else shown


def span(show: Callable[[float], str], low: float, high: float) -> str:
    """Such as "0.001 to 0.004". Ends that would read alike, or as zero, get more digits."""
    ends = [show(low), show(high)]
    for digits in range(2, 7):
        if ends[0] != ends[1] and show(0.0) not in ends:
            break
        ends = [text.number(end, digits) for end in (low, high)]
    return typeset(" to ".join(dict.fromkeys(ends)))


def dataset_name(run: Mapping[str, Any]) -> str:
    return datasets_named({str(run["dataset"]): bool(run.get("generated"))})


def datasets_named(generated: Mapping[str, bool]) -> str:
    """One by its name and several by their number, from whether each is generated."""
    count, made = len(generated), sum(generated.values())
    if count == 1:
        return next(iter(generated)) + (" (generated)" if made else "")
    if made and made == count:
        return text.plural(count, "generated dataset")
    return text.plural(count, "dataset") + (f" ({made} generated)" if made else "")


def p_value(p: float) -> str:
    if math.isnan(p):
        return text.UNKNOWN
    if p < 1e-300:
        return "< 1e-300"
    return f"{p:.3f}" if p >= 0.001 else f"{p:.4f}" if p >= 0.0001 else f"{p:.1e}"


def p_is(p: float) -> str:
    """Such as "p = 0.016"."""
    shown = p_value(p)
    return f"p {shown}" if shown.startswith("<") else f"p = {shown}"


def yes_no(value: float) -> str:
    return text.UNKNOWN if math.isnan(value) else "yes" if value else "no"


def with_spread(show: Callable[[float], str]) -> Callable[[float, float], str]:
    """Writes a mean, and its standard deviation if that is large enough to show."""
    return lambda mean, std: (
        show(mean) if math.isnan(std) or show(std) == show(0.0) else f"{show(mean)} ± {show(std)}"
    )


def interval_keys(key: str) -> tuple[str, str, str]:
    """The columns of a mean and of its interval's ends."""
    return key, f"{key}_low", f"{key}_high"


def interval_columns(key: str, interval: Interval) -> dict[str, float]:
    """With NaN for what is unknown, as a data frame has it."""
    figures = (interval.mean, interval.low, interval.high)
    pairs = zip(interval_keys(key), figures, strict=True)
    return {name: math.nan if value is None else value for name, value in pairs}


def doubts(run: Mapping[str, Any]) -> str:
    """The marks on a run's energy, and whether other processes disturbed it."""
    return ", ".join(filter(None, [run["energy_note"], "disturbed" if run["disturbed"] else ""]))


def stated_error(run: Mapping[str, Any]) -> str:
    """What the maker says of the meter's error. Empty for joules that were not measured."""
    if stored := run.get("stated_error"):
        return str(stored)
    kind = kind_of(run.get("energy_source"))
    return (kind.stated_error or "none is stated") if kind.measured else kind.stated_error


def capitalised(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]


def energy_caveat(sources: Iterable[object]) -> str:
    """'estimated', 'partly emulated' and the like; empty when every joule was measured."""
    label = label_of(sources)
    return label.word if label else ""


def labelled(metric: Metric, sources: Iterable[object], *, net: bool = False) -> str:
    """A metric's name, such as "estimated net energy"."""
    if not metric.uses_energy:
        return metric.name
    words = (energy_caveat(sources), "net" if net and metric is ENERGY else "", metric.name)
    return " ".join(filter(None, words))


def energy_note(sources: list[str], options: ReportOptions, quantity: str = "Energy") -> str:
    """Return the line that goes on every table and figure that uses energy."""
    if not sources:
        return "No net energy is known." if options.net else "No energy is known."
    caveat = energy_caveat(sources)
    origin = f"{caveat}, not measured" if caveat else "measured"
    note = f"{quantity} is {origin} (source: {', '.join(sources)})."
    if options.net:
        note += " Net of idle power."
    if options.alpha != 1:
        note += f" Inference counts {options.alpha:g} times."
    return note


def record(*counts: float) -> str:
    """Such as wins, ties and losses."""
    return text.UNKNOWN if math.isnan(counts[0]) else " / ".join(map(whole, counts))
