-- One row for each run and batch size, from the rounds of the run's last attempt.
WITH
    rounds AS MATERIALIZED (
        SELECT
            r.session, r.run_id, r.batch, r.calls, r.median_seconds, r.p99_seconds, r.phase_id,
            p.seconds, p.cpu_seconds, p.joules, p.net_joules, p.samples, p.energy_flags,
            r.calls::DOUBLE * r.batch AS predictions,
            dense_rank() OVER (ORDER BY r.session, r.run_id, r.batch) AS series
        FROM $serving_rounds AS r
        JOIN $phases AS p ON p.session = r.session AND p.phase_id = r.phase_id
        QUALIFY r.attempt = max(r.attempt) OVER (PARTITION BY r.session, r.run_id, r.batch)
    ),
    figures AS (
        SELECT
            series, 'joules' AS name, true AS is_cost, joules / predictions AS value,
            0 AS seed, 0 AS split, phase_id AS place, 0 AS overlap
        FROM rounds
    ),
$INTERVAL_STEPS,
    totals AS (
        SELECT
            series, session, run_id, batch,
            avg(net_joules / predictions) AS net_joules_per_prediction,
            avg(cpu_seconds / predictions) AS cpu_seconds_per_prediction,
            max(median_seconds) AS latency_median,
            max(p99_seconds) AS latency_p99,
            count(*) AS rounds,
            sum(predictions)::BIGINT AS predictions,
            sum(seconds) AS seconds,
            sum(samples)::BIGINT AS samples,
            $ALL_FLAGS AS energy_flags
        FROM rounds
        GROUP BY series, session, run_id, batch
    )
SELECT
    t.session AS session,
    t.run_id AS run_id,
    q.dataset AS dataset,
    q.model AS model,
    q.variant AS variant,
    q.seed AS seed,
    t.batch AS batch,
    i.mean AS joules_per_prediction,
    i.low AS joules_per_prediction_low,
    i.high AS joules_per_prediction_high,
    t.net_joules_per_prediction AS net_joules_per_prediction,
    t.cpu_seconds_per_prediction AS cpu_seconds_per_prediction,
    t.latency_median AS latency_median,
    t.latency_p99 AS latency_p99,
    t.rounds AS rounds,
    t.predictions AS predictions,
    t.seconds AS seconds,
    t.samples AS samples,
    q.energy_source AS energy_source,
    $ENERGY_NOTE AS energy_note,
    t.energy_flags AS energy_flags,
    q.stated_error AS stated_error,
    q.uid AS uid
FROM totals AS t
LEFT JOIN intervals AS i ON i.series = t.series
JOIN $queue AS q ON q.session = t.session AND q.run_id = t.run_id
ORDER BY t.series
