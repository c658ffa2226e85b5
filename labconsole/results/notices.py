"""A session's stored warnings and the marks on its joules, each said once. Light to import."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from labconsole.notices.flags import Flag as Mark
from labconsole.power.identity import kind_of
from labconsole.results.run import grouped
from labconsole.results.wording import dataset_name
from labconsole.text import listed, plural

Record = Mapping[str, Any]

BUSY = "busy"
_FIGURES = re.compile(r"\d[\d,.]*")
_BUSY = re.compile(r"kept (\d+(?:\.\d+)?) cores busy during (.+?), which")
_THE_RUN = "this run"
_MOST_NAMES, _MOST_GROUPS = 20, 12

_ROUGH = "is rough, so do not rest a small gap on it"
_TOO_LOW = "may be too low"
_WRONG = "may be wrong"
# The first completes "a phase ...", and the second "That phase's energy ...".
MARKS: dict[str, tuple[str, str]] = {
    Mark.UNDER_SAMPLED: ("that held fewer than two samples", _ROUGH),
    Mark.PARTLY_COVERED: ("that the samples only partly cover", _ROUGH),
    Mark.TOO_SHORT: ("shorter than the meter can resolve", _ROUGH),
    Mark.NEGATIVE: ("in which the meter read negative power", _TOO_LOW),
    Mark.SUSPENDED: ("during which labconsole was suspended, with the wait billed", "is too high"),
    # A meter's own marks, as `power.readings.Suspicion` has them. Importing it would load NumPy.
    "dead channel": ("in which one of the meter's channels had no voltage", _TOO_LOW),
    "stuck channel": ("in which one of the meter's channels did not change", _WRONG),
    "implausible reading": ("in which the meter read more than the hardware can draw", _WRONG),
    "no CPU current": ("in which the CPU's cables carried no current", _TOO_LOW),
    "late frames": ("whose samples came late, and may belong to another phase", _ROUGH),
    "meter failed its check": ("from a meter that failed `labconsole meter --check`", _WRONG),
}


class MergedWarning(NamedTuple):
    kind: str
    subject: str  # the runs or datasets that it is about; empty if a whole session
    message: str

    @property
    def sentences(self) -> str:
        """The message and then its subject, which may be long."""
        return self.message + f" This concerns {self.subject}." * bool(self.subject)


def merge_warnings(warnings: Iterable[Record], runs: Iterable[Record] = ()) -> list[MergedWarning]:
    """Rows of the view `warnings`, which may also have the `seed`, `split` and `repeat` of a run.

    All that say that the machine was busy become one, with those of `runs` that are marked as
    disturbed. So do others that differ only in their figures, unless they are about a dataset.
    """

    def likeness(warning: Record) -> tuple[str, str]:
        message = str(warning["message"])
        about_data = warning["dataset"] and not warning["variant"]
        return warning["kind"], message if about_data else _FIGURES.sub("", message)

    warnings, runs = list(warnings), list(runs)
    busy = [warning for warning in warnings if warning["kind"] == BUSY]
    disturbed = [run for run in runs if run.get("disturbed")]
    others = grouped((warning for warning in warnings if warning["kind"] != BUSY), likeness)
    merged = [_busy(busy, disturbed, runs)] if busy or disturbed else []
    for alike in others.values():
        messages = list(dict.fromkeys(str(warning["message"]) for warning in alike))
        more = f" ({len(messages) - 1} more with other figures)" if len(messages) > 1 else ""
        merged.append(MergedWarning(alike[0]["kind"], _subject(alike, runs), messages[0] + more))
    return merged


def merge_marks(runs: Iterable[Record]) -> list[MergedWarning]:
    """One entry for each mark on the energy of these rows of the view `results`."""
    known = [run for run in runs if run.get("joules") is not None]
    return [
        MergedWarning(
            mark,
            runs_named((run for run in known if mark in marks_in([run["energy_note"]])), known),
            f"The energy includes {meaning_of(mark)}. That phase's share "
            f"{MARKS[mark][1] if mark in MARKS else _WRONG}. Scores are not affected.",
        )
        for mark in marks_in(run["energy_note"] for run in known)
    ]


def runs_named(runs: Iterable[Record], among: Sequence[Record] = ()) -> str:
    """Such as "3 runs (a and b on d; a on e)", which implies no model or dataset besides theirs.

    Seeds are named, unless these runs and those that they are `among` all have the same.
    """
    unique = list({_identity(run): run for run in runs}.values())
    seeded = not among or len({run.get("seed") for run in (*unique, *among)}) > 1
    cells = grouped(unique, lambda run: (run["variant"], run["dataset"] and dataset_name(run)))
    datasets: dict[tuple, list[str]] = {}
    for (variant, dataset), own in cells.items():
        seeds = {run["seed"] for run in own if seeded and run.get("seed") is not None}
        datasets.setdefault((variant, tuple(sorted(seeds)), bool(dataset)), []).append(dataset)
    alike = grouped(datasets, lambda key: (key[1], tuple(sorted(filter(None, datasets[key])))))
    phrases = [
        listed((key[0] for key in own), _MOST_NAMES)
        + f" on {listed(where, _MOST_NAMES)}" * bool(where)
        + f", seed{'s' * (len(seeds) > 1)} {listed(seeds, _MOST_NAMES)}" * bool(seeds)
        for (seeds, where), own in alike.items()
    ]
    if len(phrases) > _MOST_GROUPS:
        phrases[_MOST_GROUPS - 1 :] = ["and others"]
    return phrases[0] if len(unique) == 1 else f"{len(unique):,} runs ({'; '.join(phrases)})"


def marks_in(notes: Iterable[object]) -> list[str]:
    """The marks in a column of `energy_note`."""
    found = (mark.strip() for note in notes if isinstance(note, str) for mark in note.split(","))
    return list(dict.fromkeys(filter(None, found)))


def meaning_of(mark: str) -> str:
    return f"a phase {MARKS[mark][0] if mark in MARKS else f'that the meter marked as {mark!r}'}"


def _identity(run: Record) -> Hashable:
    if run.get("run_id") is not None:
        return run.get("session"), run["run_id"]
    return tuple(run.get(key) for key in ("variant", "dataset", "seed", "split", "repeat"))


def _subject(warnings: Sequence[Record], among: Sequence[Record]) -> str:
    if of_runs := [warning for warning in warnings if warning["variant"]]:
        return runs_named(of_runs, among)
    return listed(dict.fromkeys(dataset_name(w) for w in warnings if w["dataset"]), _MOST_NAMES)


def _busy(
    warnings: Sequence[Record], disturbed: Sequence[Record], among: Sequence[Record]
) -> MergedWarning:
    cores: list[str] = []
    during: dict[str, list[Record]] = {_THE_RUN: list(disturbed)} if disturbed else {}
    for warning in warnings:
        found = _BUSY.search(str(warning["message"]))
        cores += [found[1]] if found else []
        during.setdefault(found[2] if found else _THE_RUN, []).append(warning)
    times, subjects, effects = [], [], []
    for when, own in during.items():
        runs = [each for each in own if each["variant"]]
        whose = "" if when == _THE_RUN else f"{when} of "
        times.append(whose + plural(len(set(map(_identity, runs))), "run") if runs else when)
        subjects += [whose + runs_named(runs, among)] if runs else []
    if meters := [each.get("energy_source") for each in (*warnings, *disturbed) if each["variant"]]:
        own_share = all(meter and kind_of(meter).per_process for meter in meters)
        raised = "Time" if own_share else "Time and energy"
        effects.append(f"{raised} may be too high there, and such runs stay in the means.")
    if any("idle" in when for when in during):
        effects.append("A busy idle baseline makes net energy too low.")
    cores.sort(key=float)
    load = f"kept {' to '.join(dict.fromkeys([cores[0], cores[-1]]))} cores" if cores else "were"
    effects.append("Scores are not affected. Close other programs, and measure again.")
    message = f"Other processes {load} busy during {listed(times)}. {' '.join(effects)}"
    return MergedWarning(BUSY, ", and ".join(subjects), message)
