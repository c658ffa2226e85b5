-- A run's last block sums hold the scores of the trivial baselines on the same rows.
WITH
    stored AS (
        SELECT q.*, b.sums -> 'baselines' AS scored
        FROM $block_sums AS b
        JOIN $queue AS q USING (session, run_id)
        WHERE contains(b.sums, '"baselines"')
        QUALIFY row_number() OVER (
            PARTITION BY session, dataset_id, delay, delay_unit, scored_from, positive,
                score_function
            ORDER BY run_id
        ) = 1
    ),
    named AS (SELECT *, unnest(json_keys(scored)) AS baseline FROM stored),
    listed AS (SELECT *, (scored -> baseline) -> 'scores' AS scores FROM named)
SELECT
    session AS session,
    dataset AS dataset,
    baseline AS baseline,
    $BASELINE_SCORES,
    split AS split,
    protocol AS protocol,
    delay AS delay,
    delay_unit AS delay_unit,
    labelled_at AS labelled_at,
    scored_from AS scored_from,
    positive AS positive,
    score_function AS score_function,
    dataset_id AS dataset_id,
    scenario AS scenario
FROM listed
ORDER BY session, run_id, baseline
