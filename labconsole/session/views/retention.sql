SELECT
    s.session AS session,
    s.run_id AS run_id,
    s.segment AS segment,
    unnest(range(len(s.retention))) AS test_segment,
    unnest(s.retention) AS accuracy
FROM $finished_segments AS s
