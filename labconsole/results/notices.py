"""Like warnings are merged here and their runs are named, for `run`, the console and the report."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from labconsole.notices.base import Notice, restore
from labconsole.notices.commands import MeasuredAgain
from labconsole.notices.flags import explain, flags_of
from labconsole.notices.results import Disturbed, EnergyFlagged
from labconsole.notices.runs import Busy
from labconsole.power.identity import kind_of
from labconsole.results.run import grouped
from labconsole.results.wording import dataset_name
from labconsole.text import listed, number

Record = Mapping[str, Any]

_MOST_NAMES, _MOST_GROUPS = 20, 12


class MergedWarning(NamedTuple):
    notice: Notice  # the first of those that are alike
    subject: str = ""  # the runs or datasets that it is about; empty for a whole session
    others: int = 0  # how many more there are with other figures

    @property
    def message(self) -> str:
        more = f" ({self.others:,} more with other figures)" if self.others else ""
        return f"{self.notice}{more}"

    @property
    def brief(self) -> str:
        notice = self.notice
        return self._with_subject(notice.brief if isinstance(notice, Disturbed) else self.message)

    def __str__(self) -> str:
        return self._with_subject(self.message)

    def _with_subject(self, message: str) -> str:
        """The subject comes last, since it may be long."""
        return f"{message} This concerns {self.subject}." if self.subject else message


def notice_of(warning: Record) -> Notice:
    """Rebuild the record of a row of the view `warnings`."""
    return restore(warning["kind"], warning["message"], warning["details"])


def merge_warnings(warnings: Iterable[Record], runs: Iterable[Record] = ()) -> list[MergedWarning]:
    """Merge rows of the view `warnings`, which may also have a run's `seed`, `split` and `repeat`.

    All that say that the machine was busy become one, together with the disturbed `runs`.
    """
    runs, rows = list(runs), [{**warning, "notice": notice_of(warning)} for warning in warnings]
    # If a run was measured again, only its condition says whether it is still disturbed.
    redone = {_identity(row) for row in rows if row["kind"] == MeasuredAgain.KIND}
    busy = [row for row in rows if isinstance(row["notice"], Busy) and _identity(row) not in redone]
    rest = [row for row in rows if not isinstance(row["notice"], Busy)]
    # An old session's text about a busy machine is kept, and stands for the run's condition.
    explained = {_identity(row) for row in rest if row["kind"] == Busy.KIND}
    disturbed = [run for run in runs if run.get("disturbed") and _identity(run) not in explained]
    merged = [_disturbance(busy, disturbed, runs)] if busy or disturbed else []
    for alike in grouped(rest, lambda row: (row["notice"].likeness, not row["variant"])).values():
        others = len({str(row["notice"]) for row in alike}) - 1
        merged.append(MergedWarning(alike[0]["notice"], _subject(alike, runs), others))
    return merged


def merge_flags(runs: Iterable[Record]) -> list[MergedWarning]:
    """Give one warning for each flag on the energy of these runs."""
    known = [run for run in runs if run.get("joules") is not None]
    return [
        MergedWarning(
            EnergyFlagged(flag), runs_named((r for r in known if flag in flags_of([r])), known)
        )
        for flag in flags_of(known)
    ]


def runs_named(runs: Iterable[Record], among: Sequence[Record] = ()) -> str:
    """Name runs, as in "3 runs (a and b on d; a on e)", without implying any other run.

    Seeds are named, unless these runs and those that they are `among` all have the same.
    """
    unique = list({_identity(run): run for run in runs}.values())
    seeded = not among or len({run.get("seed") for run in (*unique, *among)}) > 1
    cells = grouped(unique, lambda run: (run["variant"], run["dataset"] and dataset_name(run)))
    datasets: dict[tuple, list[str]] = {}
    for (variant, dataset), cell in cells.items():
        seeds = {run["seed"] for run in cell if seeded and run.get("seed") is not None}
        datasets.setdefault((variant, tuple(sorted(seeds)), bool(dataset)), []).append(dataset)
    alike = grouped(datasets, lambda key: (key[1], tuple(sorted(filter(None, datasets[key])))))
    phrases = []
    for (seeds, where), keys in alike.items():
        phrase = listed((key[0] for key in keys), _MOST_NAMES)
        if where:
            phrase += f" on {listed(where, _MOST_NAMES)}"
        if seeds:
            phrase += f", {'seeds' if len(seeds) > 1 else 'seed'} {listed(seeds, _MOST_NAMES)}"
        phrases.append(phrase)
    if len(phrases) > _MOST_GROUPS:
        phrases[_MOST_GROUPS - 1 :] = ["and others"]
    return phrases[0] if len(unique) == 1 else f"{len(unique):,} runs ({'; '.join(phrases)})"


def meaning_of(flag: str) -> str:
    return f"a phase {explain(flag)[0]}"


def _identity(run: Record) -> Hashable:
    if run.get("run_id") is not None:
        return run.get("session"), run["run_id"]
    return tuple(run.get(key) for key in ("variant", "dataset", "seed", "split", "repeat"))


def _subject(warnings: Sequence[Record], among: Sequence[Record]) -> str:
    if of_runs := [warning for warning in warnings if warning["variant"]]:
        return runs_named(of_runs, among)
    return listed(dict.fromkeys(dataset_name(w) for w in warnings if w["dataset"]), _MOST_NAMES)


def _disturbance(
    warnings: Sequence[Record], disturbed: Sequence[Record], among: Sequence[Record]
) -> MergedWarning:
    by_period: dict[str, list[Record]] = {"run": list(disturbed)} if disturbed else {}
    for warning in warnings:
        by_period.setdefault(warning["notice"].during, []).append(warning)
    periods = [
        (period, len({_identity(row) for row in rows if row["variant"]}))
        for period, rows in by_period.items()
    ]
    runs = [row for row in (*warnings, *disturbed) if row["variant"]]
    meters = [run.get("energy_source") for run in runs]
    cores = sorted(warning["notice"].cores for warning in warnings)
    notice = Disturbed(
        tuple(dict.fromkeys(number(end, 2) for end in cores[:1] + cores[-1:])),
        tuple(periods),
        raises_energy=not all(meter and kind_of(meter).per_process for meter in meters),
    )
    return MergedWarning(notice, runs_named(runs, among) if runs else "")
