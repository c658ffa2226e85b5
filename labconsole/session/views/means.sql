-- One row for each dataset and comparable variant, over all the sessions that are read together.
WITH
    -- A run that was copied into another file counts once, and not at all if a copy is excluded.
    finished AS (
        SELECT *
        FROM $results AS r
        WHERE status IN ('done', 'excluded') AND kind <> 'tune'
        QUALIFY row_number() OVER (PARTITION BY uid ORDER BY status DESC, session) = 1
            AND status = 'done'
    ),
    placed AS MATERIALIZED (
        SELECT
            *,
            dense_rank() OVER (ORDER BY fingerprint, planned_segments, comparison_key) AS series,
            row_number() OVER (ORDER BY session, run_id) AS place,
            count(*) OVER (PARTITION BY fingerprint, planned_segments, comparison_key, split, seed)
                AS times
        FROM finished
    ),
    listed AS (
        SELECT
            series, seed, place,
            coalesce(split, 0) AS split,
            coalesce(test_size, $DEFAULT_TEST_SIZE) AS share,
            unnest([$NAMES]) AS name,
            unnest([$ARE_COSTS]) AS is_cost,
            unnest([$VALUES]) AS value
        FROM placed
    ),
    figures AS (
        SELECT *, CASE WHEN is_cost THEN 0 ELSE share / (1 - share) END AS overlap FROM listed
    ),
$INTERVAL_STEPS,
    -- Lists, because an aggregate for each column takes the planner over a second.
    spread AS (
        SELECT
            series,
            list(name ORDER BY name) AS names,
            list({'mean': mean, 'low': low, 'high': high} ORDER BY name) AS found
        FROM intervals
        GROUP BY series
    ),
    described AS (
        SELECT
            series,
            min(place) AS place,
            array_to_string(list_sort(list_distinct(list(session))), ', ') AS session,
            arg_min(dataset, place) AS dataset,
            count(*) AS runs,
            count(DISTINCT coalesce(seed, -1)) AS seeds,
            count(DISTINCT coalesce(split, 0)) AS splits,
            min(times) AS repeats,
            count(joules) AS metered_runs,
            count(*) FILTER (disturbed) AS disturbed_runs,
            $ALL_FLAGS AS energy_flags,
            max(stated_error) AS stated_error,
            list(run_id ORDER BY place) AS run_ids,
            min(kind) AS kind,
            min(fingerprint) AS fingerprint,
            min(planned_segments) AS planned_segments,
            min(comparison_key) AS comparison_key,
            $SHARED_CONDITIONS
        FROM placed
        GROUP BY series
    )
SELECT
    d.session AS session,
    d.dataset AS dataset,
    d.model AS model,
    d.variant AS variant,
    d.runs AS runs,
    d.seeds AS seeds,
    d.splits AS splits,
    d.repeats AS repeats,
    d.metered_runs AS metered_runs,
    d.disturbed_runs AS disturbed_runs,
    $INTERVAL_COLUMNS,
    d.stated_error AS stated_error,
    $ENERGY_NOTE AS energy_note,
    d.energy_flags AS energy_flags,
    $CONDITION_COLUMNS,
    d.kind AS kind,
    d.fingerprint AS fingerprint,
    d.planned_segments AS planned_segments,
    d.comparison_key AS comparison_key,
    d.run_ids AS run_ids
FROM described AS d
LEFT JOIN spread AS s ON s.series = d.series
ORDER BY d.place
