"""The runs that a mean lacks, so that its cell can say so."""

from collections.abc import Iterable, Sequence

from labconsole import conditions
from labconsole.analysis.comparison import Comparison
from labconsole.analysis.recordings import as_records
from labconsole.conditions import Effect, RunFields
from labconsole.results.run import grouped

NOTE = "Square brackets count the runs that did not finish or were excluded, which no mean has."
_OF_A_CELL = conditions.with_effect(Effect.RULES, Effect.MODEL)


class Unfinished:
    """The unfinished runs of one comparison, except those that were later rerun successfully."""

    def __init__(self, comparison: Comparison) -> None:
        self._rows = comparison.rows
        self._lost: dict[tuple[str, str], list[RunFields]] = {}
        runs = comparison.recordings.runs
        # Users' runs on data of their own are a part with the same task and protocol as streams.
        streams = (runs["kind"] == "stream") & (comparison.runs["kind"] == "stream").any()
        belongs = streams | (runs["dataset"].isin(comparison.datasets) & (runs["kind"] != "tune"))
        lost = as_records(runs[belongs & (runs["status"] != "done")])
        if not (lost and self._rows):
            return
        first = next(iter(self._rows.values())).first
        namesakes = grouped(self._rows, lambda cell: self._rows[cell].first["variant"])
        for run in (run for run in lost if _agree(run, first, conditions.OF_A_PART)):
            cells = namesakes.get(run["variant"], [])
            alike = [cell for cell in cells if _agree(run, self._rows[cell].first, _OF_A_CELL)]
            alike.sort(key=lambda cell: cell[0] != run["dataset"])
            cell = run["dataset"], alike[0][1] if alike else _label(run, bool(cells))
            finished = self._rows[cell].runs if cell in self._rows else ()
            if _sample(run) not in map(_sample, (*finished, *self._lost.get(cell, ()))):
                self._lost.setdefault(cell, []).append(run)

    def __bool__(self) -> bool:
        return bool(self._lost)

    @property
    def models(self) -> list[str]:
        """Those that finished no run at all."""
        finished = {model for _, model in self._rows}
        return list(dict.fromkeys(model for _, model in self._lost if model not in finished))

    def count(self, dataset: str, model: str) -> int:
        return len(self._lost.get((dataset, model), ()))

    def note(self, datasets: Iterable[str], model: str) -> str:
        """Returns a cell's note, such as "1 of 3 failed", or "failed" if no run finished."""
        cells = [(dataset, model) for dataset in datasets]
        lost = [run for cell in cells for run in self._lost.get(cell, ())]
        if not lost:
            return ""
        statuses = {str(run["status"]) for run in lost}
        what = statuses.pop() if len(statuses) == 1 else "unfinished"
        done = sum(len(self._rows[cell].runs) for cell in cells if cell in self._rows)
        return f"{len(lost)} of {len(lost) + done} {what}" if done else what


def _agree(run: RunFields, other: RunFields, among: Sequence[conditions.Condition]) -> bool:
    """A run that never began lacks some conditions, such as its device."""
    pairs = ((condition.of(run), condition.of(other)) for condition in among)
    return all(None in pair or pair[0] == pair[1] for pair in pairs)


def _sample(run: RunFields) -> tuple:
    return run["seed"], run["split"] or 0, run["repeat"] or 0


def _label(run: RunFields, has_namesake: bool) -> str:
    policy = (conditions.BY_NAME[name] for name in ("retrain", "history"))
    words = ", ".join(c.describe(run) for c in policy if c.of(run) not in (None, c.default))
    return run["variant"] + (f" [{words or 'other conditions'}]" if has_namesake else "")
