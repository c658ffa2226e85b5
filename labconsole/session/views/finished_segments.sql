-- The rows of segment_scores that no later attempt has replaced.
SELECT s.*
FROM $segment_scores AS s
LEFT JOIN $redone AS r USING (session, run_id, attempt)
WHERE r.from_segment IS NULL OR s.segment < r.from_segment
