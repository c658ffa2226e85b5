SELECT
    session AS session,
    run_id AS run_id,
    trial AS trial,
    t_us / 1e6 AS t,
    state AS state,
    value AS value,
    settings AS settings
FROM $trial_scores AS s
