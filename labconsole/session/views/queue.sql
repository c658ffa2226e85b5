WITH
    latest AS (
        SELECT
            session,
            run_id,
            max(attempt) AS attempt,
            arg_max(t_us, attempt) AS t_us,
            arg_max(meter_id, attempt) AS meter_id,
            arg_max(device, attempt) AS device
        FROM $attempts AS a
        GROUP BY session, run_id
    ),
    ended AS (
        SELECT *
        FROM $endings AS e
        QUALIFY row_number() OVER (PARTITION BY session, run_id ORDER BY t_us DESC) = 1
    ),
    recording AS (
        SELECT session, max(o.t_us) AS since_us
        FROM $openings AS o JOIN $view_parameters AS v USING (session)
        WHERE v.live
        GROUP BY session
    ),
    given AS (
        SELECT
            session,
            run_id,
            $GIVEN_CONDITIONS
        FROM $conditions AS c
        GROUP BY session, run_id
    ),
    described AS (
        SELECT
            r.session, r.run_id, r.uid, r.kind, r.model, r.variant, r.seed, r.settings, r.decision,
            r.threads, r.incremental, r.network, r.tuning_uid, r.dataset_id,
            r.exclusion, r.shown_model, r.shown_variant,
            d.dataset, d.segments AS planned_segments, d.row_order, d.preprocess, d.fingerprint,
            d.task_id, d.generated,
            CASE
                WHEN r.exclusion IS NOT NULL THEN 'excluded'
                WHEN e.status IS NOT NULL THEN e.status
                WHEN a.attempt IS NULL THEN 'queued'
                WHEN a.t_us >= recording.since_us THEN 'running'
                ELSE 'interrupted'
            END AS status,
            e.error, e.traceback,
            coalesce(a.attempt, 0) AS attempts,
            a.device,
            m.host, m.source AS energy_source, m.settings AS meter_settings, m.stated_error,
            $RESOLVED_CONDITIONS
        FROM $annotated_runs AS r
        LEFT JOIN $datasets AS d ON d.session = r.session AND d.dataset_id = r.dataset_id
        LEFT JOIN latest AS a ON a.session = r.session AND a.run_id = r.run_id
        LEFT JOIN $meters AS m ON m.session = r.session AND m.meter_id = a.meter_id
        LEFT JOIN ended AS e
            ON e.session = r.session AND e.run_id = r.run_id AND e.t_us >= coalesce(a.t_us, 0)
        LEFT JOIN given AS g ON g.session = r.session AND g.run_id = r.run_id
        LEFT JOIN recording ON recording.session = r.session
    )
SELECT $QUEUE_COLUMNS
FROM (
    -- A new name changes nothing about which runs are averaged.
    SELECT * REPLACE (shown_model AS model, shown_variant AS variant)
    FROM (SELECT *, $COMPARISON_KEY AS comparison_key FROM described) AS keyed
) AS q
ORDER BY session, run_id
