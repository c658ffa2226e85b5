-- totals.py makes the same figures from events, and a test holds the two together.
WITH
    costs AS (
        SELECT
            session,
            run_id,
            sum(seconds) FILTER (billed) AS seconds,
            sum(cpu_seconds) FILTER (billed) AS cpu_seconds,
            CASE WHEN bool_and(joules IS NOT NULL) FILTER (billed)
                THEN sum(joules) FILTER (billed) END AS joules,
            CASE WHEN bool_and(net_joules IS NOT NULL) FILTER (billed)
                THEN sum(net_joules) FILTER (billed) END AS net_joules,
            min(coverage) AS coverage,
            $ALL_FLAGS AS energy_flags,
            $PART_COSTS
        FROM $counted_phases AS p
        GROUP BY session, run_id
    ),
    numbered AS (
        SELECT
            s.*,
            $IS_SCORED AS scored,
            count(*) FILTER ($IS_SCORED) OVER (
                PARTITION BY session, run_id ORDER BY segment
                ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            ) AS scored_before
        FROM $segments AS s
    ),
    -- In NetScore-T, the energy of segments without a score goes to the next that has one.
    weighed AS (
        SELECT
            *,
            CASE WHEN count(weighted_joules) OVER together = count(*) OVER together
                THEN sum(weighted_joules) OVER together END AS energy
        FROM numbered
        WINDOW together AS (PARTITION BY session, run_id, scored_before)
    ),
    over_segments AS (
        SELECT
            session,
            run_id,
            count(*) AS segments,
            $FOLDS_OVER_SEGMENTS
        FROM weighed
        GROUP BY session, run_id
    ),
    latest_values AS (
        SELECT
            session,
            run_id,
            name,
            bool_or(s.pooled) AS pooled,
            first(s.value ORDER BY s.pooled DESC, segment DESC NULLS FIRST, t DESC) AS value
        FROM $scores AS s
        GROUP BY session, run_id, name
    ),
    latest AS (
        SELECT
            session,
            run_id,
            $LATEST_BY_NAME
        FROM latest_values
        GROUP BY session, run_id
    ),
    joined AS (
        SELECT
            q.*,
            c.* EXCLUDE (session, run_id),
            $ENERGY_NOTE AS energy_note,
            -- A user's own run is measured as a whole, and may not say what part was inference.
            CASE WHEN v.net THEN c.net_joules ELSE c.joules END
                + (v.alpha - 1) * coalesce(CASE WHEN v.net THEN c.infer_net_joules ELSE c.infer_joules END, 0)
                AS weighted_joules,
            coalesce(s.segments, 0) AS segments,
            $RUN_SCORES
        FROM $queue AS q
        JOIN $view_parameters AS v ON v.session = q.session
        LEFT JOIN costs AS c ON c.session = q.session AND c.run_id = q.run_id
        LEFT JOIN over_segments AS s ON s.session = q.session AND s.run_id = q.run_id
        LEFT JOIN latest AS l ON l.session = q.session AND l.run_id = q.run_id
        WHERE q.attempts > 0
    )
SELECT $RESULT_COLUMNS
FROM joined
ORDER BY session, run_id
