-- The phases that count toward a run: the billed ones, but for those of unfinished segments. A
-- user's own segments lie inside the billed `total`, and say only how that splits.
SELECT
    p.*,
    p.phase IN ($TRAINING_PHASES) AS trains,
    p.phase = 'infer' AS infers
FROM $phases AS p
JOIN $runs AS r ON r.session = p.session AND r.run_id = p.run_id
LEFT JOIN $segment_scores AS s
    ON s.session = p.session AND s.run_id = p.run_id
    AND s.attempt = p.attempt AND s.segment = p.segment
WHERE NOT p.superseded AND p.t_end IS NOT NULL
    AND (p.segment IS NULL OR s.segment IS NOT NULL)
    AND (
        p.billed
        OR r.kind = 'measure' AND p.segment IS NOT NULL AND p.phase IN ($TRAINING_PHASES, 'infer')
    )
