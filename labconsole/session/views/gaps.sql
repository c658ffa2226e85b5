SELECT
    g.session AS session,
    g.start_us / 1e6 AS t_start,
    g.t_us / 1e6 AS t_end,
    (g.t_us - g.start_us) / 1e6 AS seconds,
    g.reason AS reason,
    g.meter_id AS meter_id
FROM $sample_gaps AS g
LEFT JOIN $meters AS m ON m.session = g.session AND m.meter_id = g.meter_id
WHERE m.beside_meter_id IS NULL
ORDER BY g.session, g.t_us
