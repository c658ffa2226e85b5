-- Format 3. Every table is append-only and has no index, and t_us is microseconds since the
-- session began. Each table from `openings` on holds one kind of event of events.py.
-- A later format adds tables, and columns at the end. format.py fills them in for older files.

CREATE TABLE labconsole_format (version INTEGER, written_by VARCHAR);

-- A stretch is one meter's samples with none missing between them.
CREATE TABLE stretches (stretch_id INTEGER, meter_id INTEGER, start_us BIGINT, averaged BOOLEAN);

CREATE TABLE channels (
    stretch_id INTEGER, channel INTEGER, name VARCHAR, role VARCHAR,
    reading_scale DOUBLE, reading_offset INTEGER, volts_scale DOUBLE, volts_offset INTEGER
);

-- Channel k's raw reading is rk. Where that is a current, vk is its voltage.
CREATE TABLE samples (
    t_us BIGINT, stretch_id INTEGER,
    v0 SMALLINT, v1 SMALLINT, v2 SMALLINT, v3 SMALLINT,
    r0 INTEGER, r1 INTEGER, r2 INTEGER, r3 INTEGER, r4 INTEGER, r5 INTEGER,
    r6 INTEGER, r7 INTEGER, r8 INTEGER, r9 INTEGER, r10 INTEGER, r11 INTEGER
);

CREATE TABLE openings (t_us BIGINT, unix_us BIGINT, host VARCHAR, environment VARCHAR);

CREATE TABLE heartbeats (
    t_us BIGINT, unix_us BIGINT, recorder_cpu_seconds DOUBLE, sampler_cpu_seconds DOUBLE,
    closed BOOLEAN
);

CREATE TABLE meters (
    t_us BIGINT, meter_id INTEGER, host VARCHAR, source VARCHAR, description VARCHAR,
    reason VARCHAR, sample_rate DOUBLE, environment VARCHAR, settings VARCHAR,
    measured BOOLEAN, stated_error VARCHAR, shortest_phase DOUBLE, check_outcome VARCHAR,
    beside_meter_id INTEGER
);

CREATE TABLE sample_gaps (t_us BIGINT, meter_id INTEGER, start_us BIGINT, reason VARCHAR);

CREATE TABLE plans (t_us BIGINT, plan_id INTEGER, plan VARCHAR);

CREATE TABLE datasets (
    t_us BIGINT, dataset_id INTEGER, plan_id INTEGER, dataset VARCHAR, source VARCHAR,
    fingerprint VARCHAR, task_id BIGINT, generated BOOLEAN, rows BIGINT, features INTEGER,
    classes INTEGER, segments INTEGER, row_order VARCHAR, preprocess VARCHAR, summary VARCHAR
);

CREATE TABLE runs (
    t_us BIGINT, run_id INTEGER, uid VARCHAR, kind VARCHAR, model VARCHAR, variant VARCHAR,
    settings VARCHAR, dataset_id INTEGER, seed BIGINT, decision VARCHAR, threads INTEGER,
    incremental BOOLEAN, network BOOLEAN, tuning_uid VARCHAR
);

CREATE TABLE attempts (
    t_us BIGINT, run_id INTEGER, attempt INTEGER, first_segment INTEGER, meter_id INTEGER,
    device VARCHAR
);

CREATE TABLE endings (
    t_us BIGINT, run_id INTEGER, attempt INTEGER, status VARCHAR, error VARCHAR, traceback VARCHAR
);

CREATE TABLE phase_starts (
    t_us BIGINT, phase_id INTEGER, meter_id INTEGER, phase VARCHAR, run_id INTEGER,
    attempt INTEGER, segment INTEGER, billed BOOLEAN, metered BOOLEAN
);

CREATE TABLE phase_ends (t_us BIGINT, phase_id INTEGER, cpu_seconds DOUBLE);

CREATE TABLE phase_energy (
    t_us BIGINT, phase_id INTEGER, joules DOUBLE, cpu_joules DOUBLE, gpu_joules DOUBLE,
    coverage DOUBLE, samples BIGINT
);

CREATE TABLE epoch_scores (
    t_us BIGINT, run_id INTEGER, attempt INTEGER, segment INTEGER, epoch INTEGER,
    train_loss DOUBLE, validation_loss DOUBLE, validation_score DOUBLE
);

CREATE TABLE segment_scores (
    t_us BIGINT, run_id INTEGER, attempt INTEGER, segment INTEGER, train_rows BIGINT,
    validation_rows BIGINT, epochs INTEGER, retention DOUBLE[], retrained BOOLEAN, note VARCHAR
);

CREATE TABLE trial_scores (
    t_us BIGINT, run_id INTEGER, trial INTEGER, state VARCHAR, value DOUBLE, settings VARCHAR
);

CREATE TABLE notices (
    t_us BIGINT, kind VARCHAR, message VARCHAR, run_id INTEGER, dataset_id INTEGER,
    details VARCHAR
);

CREATE TABLE run_conditions (t_us BIGINT, run_id INTEGER, name VARCHAR, value VARCHAR);

-- A segment's own scores, and those pooled over the run so far. A whole run's have no segment.
CREATE TABLE score_values (
    t_us BIGINT, run_id INTEGER, attempt INTEGER, segment INTEGER, pooled BOOLEAN, name VARCHAR,
    value DOUBLE
);

CREATE TABLE phase_marks (t_us BIGINT, phase_id INTEGER, meter_id INTEGER, mark VARCHAR);

CREATE TABLE second_energy (
    t_us BIGINT, phase_id INTEGER, meter_id INTEGER, joules DOUBLE, cpu_joules DOUBLE,
    gpu_joules DOUBLE, coverage DOUBLE, samples BIGINT
);

CREATE TABLE segment_blocks (
    t_us BIGINT, run_id INTEGER, attempt INTEGER, segment INTEGER, sums VARCHAR
);

CREATE TABLE serving_rounds (
    t_us BIGINT, run_id INTEGER, attempt INTEGER, phase_id INTEGER, batch INTEGER, calls BIGINT,
    median_seconds DOUBLE, p99_seconds DOUBLE
);

CREATE TABLE leakage_figures (
    t_us BIGINT, run_id INTEGER, attempt INTEGER, age_from INTEGER, age_to INTEGER, members BIGINT,
    non_members BIGINT, membership_auc DOUBLE, membership_auc_low DOUBLE,
    membership_auc_high DOUBLE, membership_tpr DOUBLE, membership_tpr_low DOUBLE,
    membership_tpr_high DOUBLE, kept_rows_share DOUBLE, kept_exactly_share DOUBLE,
    kept_by_chance_share DOUBLE, kept_rows BIGINT, note VARCHAR, rebuilt_rows BIGINT,
    reconstruction_gain DOUBLE, reconstruction_gain_low DOUBLE, reconstruction_gain_high DOUBLE
);

CREATE TABLE annotation_events (
    t_us BIGINT, unix_us BIGINT, annotation_id INTEGER, run_id INTEGER, kind VARCHAR, text VARCHAR
);
