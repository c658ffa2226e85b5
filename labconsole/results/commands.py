"""The rows of users' own measured code, and which of them are ranked."""

from collections.abc import Iterable, Sequence

from labconsole.results.labels import label_runs
from labconsole.results.run import Run
from labconsole.results.variant import VariantResult, averaged
from labconsole.session.enums import RunKind, Status

HOLDS_RUNS, LAST_FAILED = "it holds the other runs", "its last run failed"


def measured_rows(runs: Iterable[Run]) -> list[VariantResult]:
    """Averages the finished runs of users' own code, with or without a dataset."""
    done = [run for run in runs if run.kind == RunKind.MEASURE and run.status == Status.DONE]
    labels = label_runs([run | {"variant": command_name(run)} for run in done])
    return averaged(done, dict(zip(done, map(str, labels), strict=True)))


def why_unranked(row: VariantResult, runs: Sequence[Run]) -> str:
    """Gives "" for a row that is ranked. `runs` are of any status, in the order that they ran."""
    first = row.first
    if first.get("holds_runs"):
        return HOLDS_RUNS
    if first.dataset is not None:
        return ""
    last = next(run for run in reversed(runs) if run.comparison_key == first.comparison_key)
    # A command that broke may have been cheap because it did not do its work.
    return LAST_FAILED if last.status == Status.FAILED else ""


def command_name(run: Run) -> str:
    """Return a command's `--name`, or else its whole line."""
    program = run.variant.partition(" ")[0].rpartition("/")[2]
    return run.variant if run.model in ("", program) else run.model
