-- For each attempt that another followed, the first of its segments that was done again.
SELECT
    a.session AS session,
    a.run_id AS run_id,
    a.attempt AS attempt,
    min(later.first_segment) AS from_segment
FROM $attempts AS a
JOIN $attempts AS later
    ON later.session = a.session AND later.run_id = a.run_id AND later.attempt > a.attempt
GROUP BY a.session, a.run_id, a.attempt
