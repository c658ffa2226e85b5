SELECT
    n.session AS session,
    n.t_us / 1e6 AS t,
    n.kind AS kind,
    n.message AS message,
    n.run_id AS run_id,
    d.dataset AS dataset,
    r.shown_variant AS variant,
    n.details AS details
FROM $notices AS n
LEFT JOIN $annotated_runs AS r ON r.session = n.session AND r.run_id = n.run_id
LEFT JOIN $datasets AS d
    ON d.session = n.session AND d.dataset_id = coalesce(n.dataset_id, r.dataset_id)
ORDER BY n.session, n.t_us
