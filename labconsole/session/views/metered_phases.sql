-- Each phase once for every meter that recorded it, with its idle level and its flags.
WITH
    energies AS (
        SELECT
            s.session, s.phase_id, s.meter_id, false AS is_second,
            e.joules, e.cpu_joules, e.gpu_joules, e.coverage, e.samples,
            s.phase, s.run_id, s.attempt, s.segment, s.billed, s.t_us AS start_us
        FROM $phase_starts AS s
        LEFT JOIN $phase_energy AS e ON e.session = s.session AND e.phase_id = s.phase_id
        UNION ALL
        SELECT
            s.session, s.phase_id, e.meter_id, true AS is_second,
            e.joules, e.cpu_joules, e.gpu_joules, e.coverage, e.samples,
            s.phase, s.run_id, s.attempt, s.segment, s.billed, s.t_us AS start_us
        FROM $phase_starts AS s
        JOIN $second_energy AS e ON e.session = s.session AND e.phase_id = s.phase_id
    ),
    timed AS (
        SELECT p.*, e.t_us AS end_us, (e.t_us - p.start_us) / 1e6 AS seconds, e.cpu_seconds
        FROM energies AS p
        LEFT JOIN $phase_ends AS e ON e.session = p.session AND e.phase_id = p.phase_id
    ),
    baselines AS (
        SELECT session, meter_id, start_us, joules / seconds AS watts
        FROM timed
        WHERE phase = 'idle' AND run_id IS NULL AND joules IS NOT NULL
    ),
    flags AS (
        SELECT session, phase_id, meter_id, list(mark) AS flags
        FROM $phase_marks AS k
        GROUP BY session, phase_id, meter_id
    )
SELECT
    p.*,
    b.watts AS idle_watts,
    p.joules - b.watts * p.seconds AS net_joules,
    m.source AS energy_source,
    CASE WHEN m.source <> 'none' THEN list_reverse_sort(list_distinct(
        list_concat(k.flags, [
            CASE WHEN p.samples < 2 THEN '$UNDER_SAMPLED' END,
            CASE WHEN p.coverage < 1 THEN '$PARTLY_COVERED' END,
            CASE WHEN p.seconds < m.shortest_phase AND p.samples IS NOT NULL THEN '$TOO_SHORT' END
        ])
    )) ELSE [] END AS energy_flags,
    $ENERGY_NOTE AS energy_note
FROM timed AS p
ASOF LEFT JOIN baselines AS b
    ON b.session = p.session AND b.meter_id = p.meter_id AND p.start_us >= b.start_us
LEFT JOIN $meters AS m ON m.session = p.session AND m.meter_id = p.meter_id
LEFT JOIN flags AS k
    ON k.session = p.session AND k.phase_id = p.phase_id AND k.meter_id = p.meter_id
