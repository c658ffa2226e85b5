-- The runs under their latest names. A measured command is named by its model, and keeps its line.
WITH
    latest AS (
        SELECT
            session, run_id,
            arg_max(text, annotation_id) FILTER (kind = 'exclude') AS exclusion,
            arg_max(text, annotation_id) FILTER (kind = 'rename') AS name,
            max(annotation_id) FILTER (kind = 'rename') AS named_at
        FROM $annotations AS a
        WHERE NOT undone
        GROUP BY session, run_id
    ),
    named AS (
        SELECT
            r.*, l.exclusion,
            arg_max(l.name, l.named_at) OVER (PARTITION BY r.session, r.variant) AS name
        FROM $runs AS r
        LEFT JOIN latest AS l ON l.session = r.session AND l.run_id = r.run_id
    )
SELECT
    *,
    coalesce(CASE WHEN kind = 'measure' THEN name END, model) AS shown_model,
    coalesce(CASE WHEN kind <> 'measure' OR variant = model THEN name END, variant) AS shown_variant
FROM named
