SELECT
    p.session AS session,
    p.phase_id AS phase_id,
    p.run_id AS run_id,
    p.attempt AS attempt,
    p.segment AS segment,
    p.phase AS phase,
    p.start_us / 1e6 AS t_start,
    p.end_us / 1e6 AS t_end,
    p.seconds AS seconds,
    p.cpu_seconds AS cpu_seconds,
    p.joules AS joules,
    p.cpu_joules AS cpu_joules,
    p.gpu_joules AS gpu_joules,
    p.idle_watts AS idle_watts,
    p.net_joules AS net_joules,
    p.coverage AS coverage,
    p.samples AS samples,
    p.energy_source AS energy_source,
    p.energy_note AS energy_note,
    p.energy_flags AS energy_flags,
    p.billed AS billed,
    coalesce(coalesce(p.segment, 0) >= r.from_segment, false) AS superseded,
    p.meter_id AS meter_id
FROM $metered_phases AS p
LEFT JOIN $redone AS r ON r.session = p.session AND r.run_id = p.run_id AND r.attempt = p.attempt
WHERE NOT p.is_second
ORDER BY p.session, p.phase_id
