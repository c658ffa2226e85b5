WITH
    costs AS (
        SELECT
            session, run_id, attempt, segment,
            min(t_start) AS t_start,
            max(t_end) AS t_end,
            sum(cpu_seconds) AS cpu_seconds,
            min(coverage) AS coverage,
            $ALL_FLAGS AS energy_flags,
            bool_or(trains) AS trains,
            bool_or(infers) AS infers,
            $PART_COSTS
        FROM $counted_phases AS p
        GROUP BY session, run_id, attempt, segment
    ),
    own AS (
        SELECT
            session, run_id, attempt, segment,
            $SCORES_BY_NAME
        FROM $score_values AS v
        WHERE NOT pooled
        GROUP BY session, run_id, attempt, segment
    ),
    joined AS (
        SELECT
            session, run_id, attempt, segment,
            d.dataset, r.shown_model AS model, r.shown_variant AS variant, r.seed,
            s.train_rows, s.validation_rows, s.epochs,
            s.retrained, s.note, c.coverage, c.energy_flags, $ENERGY_NOTE AS energy_note,
            m.source AS energy_source,
            coalesce(c.t_start, s.t_us / 1e6) AS t_start,
            coalesce(c.t_end, s.t_us / 1e6) AS t_end,
            -- A stream's segment with no phase of some kind has spent nothing on it.
            CASE WHEN r.kind = 'stream' THEN 0::DOUBLE END AS no_seconds,
            CASE WHEN r.kind = 'stream' AND m.source <> 'none' THEN 0::DOUBLE END AS no_joules,
            CASE WHEN c.t_end IS NULL THEN no_seconds ELSE c.cpu_seconds END AS cpu_seconds,
            $PART_COSTS_OR_ZERO,
            own.* EXCLUDE (session, run_id, attempt, segment)
        FROM $finished_segments AS s
        JOIN $annotated_runs AS r USING (session, run_id)
        LEFT JOIN costs AS c USING (session, run_id, attempt, segment)
        LEFT JOIN own USING (session, run_id, attempt, segment)
        LEFT JOIN $datasets AS d USING (session, dataset_id)
        LEFT JOIN $attempts AS a USING (session, run_id, attempt)
        LEFT JOIN $meters AS m USING (session, meter_id)
    ),
    weighed AS (
        SELECT
            s.*,
            CASE WHEN v.net THEN train_net_joules ELSE train_joules END
                + v.alpha * CASE WHEN v.net THEN infer_net_joules ELSE infer_joules END AS weighted_joules
        FROM joined AS s JOIN $view_parameters AS v USING (session)
    )
SELECT $SEGMENT_COLUMNS
FROM weighed
ORDER BY session, run_id, segment
