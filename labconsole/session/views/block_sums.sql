SELECT session AS session, run_id AS run_id, segment AS segment, b.sums AS sums
FROM $segment_blocks AS b
JOIN $finished_segments AS s USING (session, run_id, attempt, segment)
ORDER BY session, run_id, segment
