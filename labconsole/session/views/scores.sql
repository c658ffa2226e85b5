SELECT
    s.session AS session,
    s.run_id AS run_id,
    s.segment AS segment,
    s.name AS name,
    s.value AS value,
    s.pooled AS pooled,
    s.t_us / 1e6 AS t
FROM $score_values AS s
LEFT JOIN $redone AS r ON r.session = s.session AND r.run_id = s.run_id AND r.attempt = s.attempt
WHERE NOT coalesce(s.segment >= r.from_segment, false)
