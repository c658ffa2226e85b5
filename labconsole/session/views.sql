-- Every column has an alias and no syntax is newer than DuckDB 1.2, which must read these views.

CREATE VIEW phases AS
WITH
    marked AS (
        SELECT
            s.phase_id, s.meter_id, s.phase, s.run_id, s.attempt, s.segment, s.billed,
            s.t_us AS start_us, e.t_us AS end_us, (e.t_us - s.t_us) / 1e6 AS seconds,
            e.cpu_seconds, m.joules, m.cpu_joules, m.gpu_joules, m.coverage, m.samples
        FROM phase_starts AS s
        LEFT JOIN phase_ends AS e ON e.phase_id = s.phase_id
        LEFT JOIN phase_energy AS m ON m.phase_id = s.phase_id
    ),
    baselines AS (
        SELECT meter_id, start_us, joules / seconds AS watts
        FROM marked
        WHERE phase = 'idle' AND run_id IS NULL AND joules IS NOT NULL
    ),
    redone AS (
        SELECT a.run_id, a.attempt, min(later.first_segment) AS from_segment
        FROM attempts AS a
        JOIN attempts AS later ON later.run_id = a.run_id AND later.attempt > a.attempt
        GROUP BY a.run_id, a.attempt
    )
SELECT
    p.phase_id AS phase_id,
    p.run_id AS run_id,
    p.attempt AS attempt,
    p.segment AS segment,
    p.phase AS phase,
    p.start_us / 1e6 AS t_start,
    p.end_us / 1e6 AS t_end,
    p.seconds AS seconds,
    p.cpu_seconds AS cpu_seconds,
    p.joules AS joules,
    p.cpu_joules AS cpu_joules,
    p.gpu_joules AS gpu_joules,
    b.watts AS idle_watts,
    p.joules - b.watts * p.seconds AS net_joules,
    p.coverage AS coverage,
    p.samples AS samples,
    m.source AS energy_source,
    CASE WHEN m.source <> 'none' THEN nullif(concat_ws(
        ', ',
        CASE WHEN p.samples < 2 THEN 'under-sampled' END,
        CASE WHEN p.coverage < 1 THEN 'partly covered' END
    ), '') END AS energy_note,
    p.billed AS billed,
    coalesce(p.segment >= r.from_segment, false) AS superseded,
    p.meter_id AS meter_id
FROM marked AS p
ASOF LEFT JOIN baselines AS b ON b.meter_id = p.meter_id AND p.start_us >= b.start_us
LEFT JOIN meters AS m ON m.meter_id = p.meter_id
LEFT JOIN redone AS r ON r.run_id = p.run_id AND r.attempt = p.attempt
ORDER BY p.phase_id;

CREATE VIEW queue AS
WITH
    latest AS (
        SELECT
            run_id,
            max(attempt) AS attempt,
            arg_max(t_us, attempt) AS t_us,
            arg_max(meter_id, attempt) AS meter_id,
            arg_max(device, attempt) AS device
        FROM attempts
        GROUP BY run_id
    ),
    ended AS (
        SELECT run_id, attempt, status, error, t_us
        FROM endings
        QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY t_us DESC) = 1
    )
SELECT
    r.run_id AS run_id,
    r.uid AS uid,
    r.kind AS kind,
    d.dataset AS dataset,
    r.model AS model,
    r.variant AS variant,
    r.seed AS seed,
    CASE
        WHEN e.status IS NOT NULL THEN e.status
        WHEN a.attempt IS NULL THEN 'queued'
        WHEN (SELECT live FROM viewpoint) AND a.t_us >= (SELECT max(t_us) FROM openings)
            THEN 'running'
        ELSE 'interrupted'
    END AS status,
    e.error AS error,
    coalesce(a.attempt, 0) AS attempts,
    d.segments AS planned_segments,
    r.settings AS settings,
    d.row_order AS row_order,
    d.preprocess AS preprocess,
    r.decision AS decision,
    a.device AS device,
    r.threads AS threads,
    m.host AS host,
    m.source AS energy_source,
    m.settings AS meter_settings,
    r.incremental AS incremental,
    r.network AS network,
    r.tuning_uid AS tuning_uid,
    r.dataset_id AS dataset_id,
    d.fingerprint AS fingerprint,
    d.task_id AS task_id,
    d.generated AS generated
FROM runs AS r
LEFT JOIN datasets AS d ON d.dataset_id = r.dataset_id
LEFT JOIN latest AS a ON a.run_id = r.run_id
LEFT JOIN meters AS m ON m.meter_id = a.meter_id
LEFT JOIN ended AS e ON e.run_id = r.run_id AND e.t_us >= coalesce(a.t_us, 0)
ORDER BY r.run_id;

CREATE VIEW segments AS
WITH
    paired AS (
        SELECT
            run_id, attempt, segment,
            min(t_start) AS t_start,
            max(t_end) AS t_end,
            sum(seconds) FILTER (phase = 'train') AS train_seconds,
            sum(seconds) FILTER (phase = 'infer') AS infer_seconds,
            sum(cpu_seconds) AS cpu_seconds,
            sum(joules) FILTER (phase = 'train') AS train_joules,
            sum(joules) FILTER (phase = 'infer') AS infer_joules,
            sum(net_joules) FILTER (phase = 'train') AS train_net_joules,
            sum(net_joules) FILTER (phase = 'infer') AS infer_net_joules,
            min(coverage) AS coverage,
            min(energy_source) AS energy_source,
            nullif(concat_ws(
                ', ',
                CASE WHEN bool_or(energy_note LIKE 'under%') THEN 'under-sampled' END,
                CASE WHEN bool_or(energy_note LIKE '%covered') THEN 'partly covered' END
            ), '') AS energy_note
        FROM phases
        WHERE billed AND NOT superseded
        GROUP BY run_id, attempt, segment
    )
SELECT
    s.run_id AS run_id,
    d.dataset AS dataset,
    r.model AS model,
    r.variant AS variant,
    r.seed AS seed,
    s.segment AS segment,
    s.train_rows AS train_rows,
    s.validation_rows AS validation_rows,
    s.epochs AS epochs,
    s.balanced_accuracy AS balanced_accuracy,
    s.f1_macro AS f1_macro,
    s.log_loss AS log_loss,
    s.auc_roc AS auc_roc,
    s.prequential_accuracy AS prequential_accuracy,
    s.backward_transfer AS backward_transfer,
    s.forgetting AS forgetting,
    s.state_bytes AS state_bytes,
    p.train_seconds AS train_seconds,
    p.infer_seconds AS infer_seconds,
    p.cpu_seconds AS cpu_seconds,
    p.train_joules AS train_joules,
    p.infer_joules AS infer_joules,
    p.train_net_joules AS train_net_joules,
    p.infer_net_joules AS infer_net_joules,
    p.coverage AS coverage,
    p.energy_source AS energy_source,
    p.energy_note AS energy_note,
    p.t_start AS t_start,
    p.t_end AS t_end,
    s.attempt AS attempt
FROM segment_scores AS s
JOIN paired AS p ON p.run_id = s.run_id AND p.attempt = s.attempt AND p.segment = s.segment
JOIN runs AS r ON r.run_id = s.run_id
LEFT JOIN datasets AS d ON d.dataset_id = r.dataset_id
ORDER BY s.run_id, s.segment;

CREATE VIEW results AS
WITH
    -- The billed phases of finished segments. A search or a command has no segments.
    counted AS (
        SELECT p.*
        FROM phases AS p
        LEFT JOIN segment_scores AS s
            ON s.run_id = p.run_id AND s.attempt = p.attempt AND s.segment = p.segment
        WHERE p.billed AND NOT p.superseded AND p.t_end IS NOT NULL
            AND (p.segment IS NULL OR s.segment IS NOT NULL)
    ),
    costs AS (
        SELECT
            run_id,
            sum(seconds) AS seconds,
            sum(seconds) FILTER (phase = 'train') AS train_seconds,
            sum(seconds) FILTER (phase = 'infer') AS infer_seconds,
            sum(cpu_seconds) AS cpu_seconds,
            CASE WHEN count(joules) = count(*) THEN sum(joules) END AS joules,
            CASE WHEN bool_and(joules IS NOT NULL) FILTER (phase = 'train')
                THEN sum(joules) FILTER (phase = 'train') END AS train_joules,
            CASE WHEN bool_and(joules IS NOT NULL) FILTER (phase = 'infer')
                THEN sum(joules) FILTER (phase = 'infer') END AS infer_joules,
            CASE WHEN count(net_joules) = count(*) THEN sum(net_joules) END AS net_joules,
            min(coverage) AS coverage,
            nullif(concat_ws(
                ', ',
                CASE WHEN bool_or(energy_note LIKE 'under%') THEN 'under-sampled' END,
                CASE WHEN bool_or(energy_note LIKE '%covered') THEN 'partly covered' END
            ), '') AS energy_note
        FROM counted
        GROUP BY run_id
    ),
    weighed AS (
        SELECT *, train_joules + (SELECT alpha FROM viewpoint) * infer_joules AS energy
        FROM segments
    ),
    scores AS (
        SELECT
            run_id,
            count(*) AS segments,
            max(segment) AS last_segment,
            arg_max(attempt, segment) AS last_attempt,
            avg(prequential_accuracy) AS prequential_accuracy,
            count(*) FILTER (energy > 0) = count(*) AS scorable,
            avg(CASE WHEN energy > 0 THEN balanced_accuracy / log10(energy + 1) END) AS netscore_ba,
            avg(CASE WHEN energy > 0 THEN 1 / (log_loss + 1e-7) / log10(energy + 1) END)
                AS netscore_ll
        FROM weighed
        GROUP BY run_id
    )
SELECT
    q.run_id AS run_id,
    q.dataset AS dataset,
    q.model AS model,
    q.variant AS variant,
    q.settings AS settings,
    q.seed AS seed,
    q.row_order AS row_order,
    q.preprocess AS preprocess,
    q.decision AS decision,
    q.device AS device,
    q.threads AS threads,
    q.status AS status,
    coalesce(s.segments, 0) AS segments,
    q.planned_segments AS planned_segments,
    f.balanced_accuracy AS balanced_accuracy,
    f.f1_macro AS f1_macro,
    f.log_loss AS log_loss,
    f.auc_roc AS auc_roc,
    s.prequential_accuracy AS prequential_accuracy,
    f.backward_transfer AS backward_transfer,
    f.forgetting AS forgetting,
    f.state_bytes AS state_bytes,
    c.seconds AS seconds,
    c.train_seconds AS train_seconds,
    c.infer_seconds AS infer_seconds,
    c.cpu_seconds AS cpu_seconds,
    c.joules AS joules,
    c.train_joules AS train_joules,
    c.infer_joules AS infer_joules,
    c.net_joules AS net_joules,
    CASE WHEN s.scorable THEN s.netscore_ba END AS netscore_ba,
    CASE WHEN s.scorable THEN s.netscore_ll END AS netscore_ll,
    q.energy_source AS energy_source,
    q.meter_settings AS meter_settings,
    c.energy_note AS energy_note,
    c.coverage AS coverage,
    q.error AS error,
    q.host AS host,
    q.kind AS kind,
    q.uid AS uid,
    q.tuning_uid AS tuning_uid,
    q.incremental AS incremental,
    q.network AS network,
    q.dataset_id AS dataset_id,
    q.fingerprint AS fingerprint,
    q.task_id AS task_id,
    q.generated AS generated
FROM queue AS q
LEFT JOIN costs AS c ON c.run_id = q.run_id
LEFT JOIN scores AS s ON s.run_id = q.run_id
LEFT JOIN segment_scores AS f
    ON f.run_id = s.run_id AND f.attempt = s.last_attempt AND f.segment = s.last_segment
WHERE q.attempts > 0
ORDER BY q.run_id;

CREATE VIEW epochs AS
SELECT
    e.run_id AS run_id,
    e.segment AS segment,
    e.epoch AS epoch,
    e.t_us / 1e6 AS t,
    e.train_loss AS train_loss,
    e.validation_loss AS validation_loss,
    e.validation_score AS validation_score
FROM epoch_scores AS e
WHERE NOT EXISTS (
    SELECT 1 AS found FROM attempts AS later
    WHERE later.run_id = e.run_id AND later.attempt > e.attempt AND later.first_segment <= e.segment
);

CREATE VIEW retention AS
SELECT
    s.run_id AS run_id,
    s.segment AS segment,
    unnest(range(len(s.retention))) AS test_segment,
    unnest(s.retention) AS accuracy
FROM segment_scores AS s
WHERE NOT EXISTS (
    SELECT 1 AS found FROM attempts AS later
    WHERE later.run_id = s.run_id AND later.attempt > s.attempt AND later.first_segment <= s.segment
);

CREATE VIEW trials AS
SELECT
    run_id AS run_id,
    trial AS trial,
    t_us / 1e6 AS t,
    state AS state,
    value AS value,
    settings AS settings
FROM trial_scores;

CREATE VIEW warnings AS
SELECT
    n.t_us / 1e6 AS t,
    n.kind AS kind,
    n.message AS message,
    n.run_id AS run_id,
    d.dataset AS dataset,
    r.variant AS variant
FROM notices AS n
LEFT JOIN runs AS r ON r.run_id = n.run_id
LEFT JOIN datasets AS d ON d.dataset_id = coalesce(n.dataset_id, r.dataset_id)
ORDER BY n.t_us;

CREATE VIEW gaps AS
SELECT
    start_us / 1e6 AS t_start,
    t_us / 1e6 AS t_end,
    (t_us - start_us) / 1e6 AS seconds,
    reason AS reason,
    meter_id AS meter_id
FROM sample_gaps;
