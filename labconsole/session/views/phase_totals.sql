SELECT
    session AS session,
    run_id AS run_id,
    phase AS phase,
    times AS times,
    seconds AS seconds,
    joules AS joules,
    energy_source AS energy_source,
    $ENERGY_NOTE AS energy_note,
    energy_flags AS energy_flags
FROM (
    SELECT
        session, run_id, phase,
        count(*) AS times,
        sum(seconds) AS seconds,
        CASE WHEN count(joules) = count(*) THEN sum(joules) END AS joules,
        min(energy_source) AS energy_source,
        $ALL_FLAGS AS energy_flags,
        min(phase_id) AS place
    FROM $phases AS p
    WHERE run_id IS NOT NULL AND t_end IS NOT NULL AND NOT superseded
    GROUP BY session, run_id, phase
) AS totals
ORDER BY session, run_id, place
