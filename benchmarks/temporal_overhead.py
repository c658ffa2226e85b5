"""imlp-plus on 119,390 hotel bookings by day: its memory, and the time outside train and infer."""

import tempfile
from pathlib import Path

from benchmarks.common import SHARED, Targets, is_quick, run_command
from labconsole.session.reading.reader import open_sessions

BOOKINGS = SHARED / "datasets" / "timed" / "hotel-cancellations.parquet"


def main() -> None:
    settings = ("--set", "imlp-plus.epochs=1") if is_quick(__doc__) else ()
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        session = Path(folder, "days.duckdb")
        usage = run_command(
            *("run", BOOKINGS, "--study"),
            *("--time", "time", "--period", "day", "--models", "imlp-plus"),
            *("--device", "cpu", "--idle", 0, "--session", session, "--format", "json", *settings),
        )
        with open_sessions([session]) as sessions:
            [(span,)] = sessions.query(
                "SELECT (max(e.t_us) - min(a.t_us)) / 1e6 FROM attempts AS a, endings AS e"
            ).rows
    [run] = usage.rows()
    print(
        f"{run['segments']} segments, balanced accuracy {run['balanced_accuracy']:.3f}. "
        f"{run['seconds']:.1f} s in train and infer, of {span:.1f} s for the run with its warm-up "
        f"and {usage.seconds:.1f} s for the whole command."
    )
    targets.at_most("peak memory", usage.gigabytes, 1.5, " GB")
    targets.at_most("share of the run outside them", 100 * (1 - run["seconds"] / span), 15, "%")
    outside = 100 * (1 - run["seconds"] / usage.seconds)
    print(f"Of the whole command, with imports and loading, {outside:.1f}% is outside them.")
    targets.finish()


if __name__ == "__main__":
    main()
