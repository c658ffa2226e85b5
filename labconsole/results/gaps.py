"""These functions name the failed and unfinished runs, which leave gaps in an answer."""

from collections.abc import Hashable

from labconsole.results.commands import command_name
from labconsole.results.groups import Results
from labconsole.results.run import Run, grouped
from labconsole.session.enums import RunKind, Status
from labconsole.text import listed, plural

_MOST_NAMES = 4


def missing_runs(results: Results) -> list[Run]:
    """Return the runs without a result, but for those that were withdrawn or made good later."""
    of_models = any(run.dataset for run in results.runs)
    runs = (run for run in results.runs if run.kind != RunKind.TUNE and not run.get("holds_runs"))
    tries = grouped((run for run in runs if bool(run.dataset) == of_models), _sample).values()
    return [
        last
        for *earlier, last in tries
        if last.status not in (Status.DONE, Status.EXCLUDED)
        and (last.started or last.status != Status.CANCELLED)
        and not any(run.is_ranked for run in earlier)
    ]


def left_out(results: Results) -> list[str]:
    """Return phrases such as "svm, which failed", for all that the answer does not cover."""
    ranked = {_name(row.first) for group in results.groups for row in group.rows}
    missing = grouped(missing_runs(results), lambda run: run.status == Status.FAILED)
    phrases = []
    for failed, runs in sorted(missing.items(), reverse=True):
        names = [
            f"{plural(len(some), 'run')} of {name}" if name in ranked else name
            for name, some in grouped(runs, _name).items()
        ]
        phrases.append(
            f"{listed(names, _MOST_NAMES)}, which {'failed' if failed else 'did not finish'}"
        )
    named = ranked.union(_name(run) for runs in missing.values() for run in runs)
    if elsewhere := dict.fromkeys(n for r in results.rows if (n := _name(r.first)) not in named):
        phrases.append(f"{listed(elsewhere, _MOST_NAMES)}, which lacked a score on the same data")
    if datasets := sum(group.datasets_left_out for group in results.groups[:1]):
        phrases.append(f"{plural(datasets, 'dataset')} where not every model has a score")
    return phrases


def _name(run: Run) -> str:
    return run.variant if run.dataset else command_name(run)


def _sample(run: Run) -> Hashable:
    return run.dataset, _name(run), run.seed, run.split, run.get("repeat"), run.get("tags")
