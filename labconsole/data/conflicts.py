"""Refuses data options that are each valid, and contradict each other."""

from labconsole.data.options import DataOptions
from labconsole.errors import LabError


def check_options(options: DataOptions, splits: int = 1, *, final: bool = False) -> None:
    """Until the options are `final`, a time may be found."""
    cuts = {
        "--segment-size": options.segment_size,
        "--segment-by": options.segment_by,
        "--period": options.period,
        "--scenario": options.scenario,
    }
    given = [flag for flag, value in cuts.items() if value is not None]
    if len(given) > 1:
        raise LabError(f"{given[0]} and {given[1]} both set the segments. Give one of them.")
    if final and options.period is not None and options.time is None:
        raise LabError("--period cuts segments by a column of dates. Name it with --time.")
    if options.date_format is not None and options.time is None and not options.segment_column:
        raise LabError("--date-format reads the column of --time or --segment-by. Name it.")
    kind = options.parsed_scenario.kind
    if kind == "class" and options.task == "regression":
        raise LabError("--scenario class needs classes. Leave out --task regression.")
    if kind == "permuted" and options.preprocess == "running":
        raise LabError(
            "--scenario permuted reorders the columns of one matrix. Leave out --preprocess "
            "running, and any model that takes the raw columns."
        )
    if options.temporal:
        _check_temporal(options, splits)
    elif final and options.segment_size == 1:
        raise LabError(
            "--segment-size 1 leaves no rows to train and validate on. "
            "Give 2 or more, or --protocol temporal."
        )


def _check_temporal(options: DataOptions, splits: int) -> None:
    cause = "--protocol temporal" if options.time is None else "--time"
    for contradicts, flag, fact in (
        (options.protocol == "holdout", "--protocol holdout", "implies the temporal protocol"),
        (options.order == "shuffled", "--order shuffled", "keeps the rows in time order"),
        (options.test_size is not None, "--test-size", "has no test set"),
        (options.scenario, "--scenario", "has no test set for each task"),
        (splits > 1, "--splits", "has no test set or shuffle to draw again"),
    ):
        if contradicts:
            raise LabError(f"{cause} {fact}, so it cannot go with {flag}. Leave one of them out.")
