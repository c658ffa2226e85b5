-- Every phase counts, be it idle, failed, redone or excluded, unless it lies inside another.
WITH
    placed AS (
        SELECT
            *,
            max(t_end) OVER (
                PARTITION BY session, meter_id ORDER BY t_start, t_end DESC
                ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            ) AS covered_until
        FROM $phases AS p
    )
SELECT
    session AS session,
    energy_source AS energy_source,
    sum(seconds) AS seconds,
    sum(joules) AS joules,
    sum(joules) / 3.6e6 AS kwh,
    count(*) - count(joules) AS unknown_phases
FROM placed
WHERE NOT coalesce(t_end <= covered_until, false)
GROUP BY session, energy_source
ORDER BY session, energy_source
