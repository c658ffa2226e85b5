-- Each sample with every phase that it lies in. Matching whole seconds first makes this a hash
-- join: on the times alone, DuckDB compares each sample with nearly every phase.
WITH
    by_second AS MATERIALIZED (
        SELECT
            session, phase_id, run_id, segment, phase, t_start, t_end, meter_id,
            unnest(range(floor(t_start)::BIGINT, floor(t_end)::BIGINT + 1)) AS whole_second
        FROM $phases AS p
    )
SELECT
    p.session AS session,
    p.phase_id AS phase_id,
    p.run_id AS run_id,
    p.segment AS segment,
    p.phase AS phase,
    w.t AS t,
    w.watts AS watts,
    w.cpu_watts AS cpu_watts,
    w.gpu_watts AS gpu_watts,
    w.energy_source AS energy_source
FROM $power AS w
JOIN by_second AS p
    ON p.session = w.session AND p.meter_id = w.meter_id AND p.whole_second = floor(w.t)::BIGINT
WHERE w.t BETWEEN p.t_start AND p.t_end
