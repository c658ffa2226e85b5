SELECT
    p.session AS session,
    p.phase_id AS phase_id,
    p.run_id AS run_id,
    p.segment AS segment,
    p.phase AS phase,
    p.seconds AS seconds,
    p.joules AS joules,
    s.joules AS second_joules,
    s.joules / nullif(p.joules, 0) AS ratio,
    p.net_joules AS net_joules,
    s.net_joules AS second_net_joules,
    p.cpu_joules AS cpu_joules,
    s.cpu_joules AS second_cpu_joules,
    p.gpu_joules AS gpu_joules,
    s.gpu_joules AS second_gpu_joules,
    p.energy_source AS energy_source,
    s.energy_source AS second_source,
    p.energy_note AS energy_note,
    s.energy_note AS second_note,
    p.energy_flags AS energy_flags,
    s.energy_flags AS second_flags,
    p.billed AS billed,
    p.superseded AS superseded,
    s.meter_id AS second_meter_id
FROM $phases AS p
JOIN $metered_phases AS s ON s.session = p.session AND s.phase_id = p.phase_id AND s.is_second
ORDER BY p.session, p.phase_id
