SELECT
    e.session AS session,
    e.run_id AS run_id,
    e.segment AS segment,
    e.epoch AS epoch,
    e.t_us / 1e6 AS t,
    e.train_loss AS train_loss,
    e.validation_loss AS validation_loss,
    e.validation_score AS validation_score
FROM $epoch_scores AS e
LEFT JOIN $redone AS r ON r.session = e.session AND r.run_id = e.run_id AND r.attempt = e.attempt
WHERE NOT coalesce(e.segment >= r.from_segment, false)
