"""`--serve` through the real PMD-USB driver, against the emulator's known energy."""

import tempfile

from benchmarks.common import Targets, is_quick, run_command
from labconsole.power.emulator.loads import FollowsCpu
from labconsole.power.settings import USUAL_CORE_WATTS
from labconsole.session.reading.reader import open_sessions

# The emulated load is its idle watts, plus `core_watts` for each second of CPU time.
QUERY = """
SELECT
    s.model, s.batch, s.joules_per_prediction, s.joules_per_prediction_low,
    s.joules_per_prediction_high, s.latency_median, s.latency_p99,
    avg((? * p.seconds + ? * p.cpu_seconds) / r.calls / r.batch)
FROM serving AS s
JOIN serving_rounds AS r USING (run_id, batch)
JOIN phases AS p USING (phase_id)
GROUP BY ALL
ORDER BY ALL
"""


def main() -> None:
    models = "lightgbm" if is_quick(__doc__) else "imlp,lightgbm,knn"
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/serving.duckdb"
        options = ("--serve", "1,256", "--meter", "emulated", "--session", path)
        run_command("run", "digits", "--models", models, *options)
        with open_sessions([path]) as sessions:
            watts = [sum(FollowsCpu.IDLE_WATTS), USUAL_CORE_WATTS]
            rows = sessions.query(QUERY, watts).rows
    for model, batch, joules, low, high, median, p99, known in rows:
        print(
            f"{model}, batch {batch}: {1e3 * joules:.4g} mJ a prediction ({1e3 * low:.4g} to "
            f"{1e3 * high:.4g}), known {1e3 * known:.4g}; a call takes {1e3 * median:.3g} ms, "
            f"p99 {1e3 * p99:.3g} ms"
        )
    worst = max(abs(row[2] / row[-1] - 1) for row in rows)
    targets.at_most("worst error of serving energy", 100 * worst, 2, "%")
    targets.finish()


if __name__ == "__main__":
    main()
